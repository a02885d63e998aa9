"""Micro-batches of 100 rows, half of them new, into 5 million rows and into 1,000."""

import statistics
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from bench.store import Store
from bench.workloads import Table, shrink
from common import print_table, submit
from harness.spark.events import Events, event_log

BATCHES = 60
WARM_UP = 20


def write_batches(table: lance.LanceDataset, folder: Path) -> dict[int, float]:
    """Writes a file for each batch, and returns the last `v2` of each key in them."""
    folder.mkdir()
    random, rows = np.random.default_rng(0), table.count_rows()
    latest: dict[int, float] = {}
    for number in range(BATCHES):
        old = random.choice(rows, 50, replace=False)
        keys, values = np.append(old, rows + 50 * number + np.arange(50)), random.random(100)
        batch = table.take(np.append(old, old)).drop_columns(["key", "v2"])
        batch = batch.add_column(0, "key", pa.array(keys)).append_column("v2", pa.array(values))
        pq.write_table(batch, folder / f"{number}.parquet")
        latest.update(zip(keys.tolist(), values.tolist(), strict=True))
    return latest


def check(path: Path, rows: int, latest: dict[int, float]) -> None:
    found = lance.dataset(path).to_table(["key", "v2"])
    changed = found.filter(pc.is_in(found["key"], pa.array(latest.keys()))).to_pydict()
    pairs = sorted(zip(changed["key"], changed["v2"], strict=True))
    if len(found) != rows + 50 * BATCHES or pairs != sorted(latest.items()):
        raise SystemExit(f"{path.name} has the wrong rows")


def measure(store: Store, folder: Path) -> None:
    sizes = {"large": shrink(5_000_000, store.scale, 1000), "small": 1000}
    latest = {}
    for name, rows in sizes.items():
        for copy in (name, f"{name}-jvm"):
            store.copy(Table("plain", rows), "lance", folder / f"{copy}.lance")
        latest[name] = write_batches(lance.dataset(folder / f"{name}.lance"), folder / name)
    result = submit(folder, "stream", {"names": [*sizes], "batches": BATCHES}, event_log(folder))

    events, table, medians = Events(folder), [], []
    for name, rows in sizes.items():
        for copy in (name, f"{name}-jvm"):
            check(folder / f"{copy}.lance", rows, latest[name])
        samples = result[name][WARM_UP:]
        for sample in samples:
            sample["keys"] = events.metrics(sample["label"])["table keys read"]
        columns = ("batch", "sink", "jvm", "keys", "jvmKeys")
        median = [statistics.median(sample[column] for sample in samples) for column in columns]
        table.append([rows, *(f"{ms:.0f} ms" for ms in median[:3]), *map(round, median[3:])])
        medians.append(median)
    heads = ["Table rows", "Whole batch", "Its write", "One JVM", "Keys read", "One JVM's keys"]
    print_table(heads, table)
    (batch, sink, *_), (small_batch, small_sink, *_) = medians
    print(
        f"\nMedians of {BATCHES - WARM_UP} batches, after {WARM_UP}. Into the large table, a batch"
    )
    print(f"takes {batch / small_batch:.2f} times as long, and its write {sink / small_sink:.2f}.")
