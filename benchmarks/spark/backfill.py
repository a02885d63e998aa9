"""Setting a double in each of 200,000 rows, beside indexed vectors of 256 floats."""

import os
import shutil
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from bench.store import Store
from bench.workloads import shrink
from common import print_table, submit

DIMENSIONS = 256
WAYS = {"jvm": "One JVM", "spark": "Spark", "shuffled": "Spark, with `driverBytes` 0"}


def size(table: Path) -> int:
    return sum(file.stat().st_size for file in table.rglob("*") if file.is_file())


def measure(store: Store, folder: Path) -> None:
    random, rows = np.random.default_rng(0), shrink(200_000, store.scale, 1000)
    floats = random.random(rows * DIMENSIONS, np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(floats, DIMENSIONS)
    original = folder / "original.lance"
    table = pa.table({"key": np.arange(rows), "vector": vectors, "score": np.zeros(rows)})
    lance.write_dataset(table, original).create_index(
        "vector", "IVF_SQ", name="vectors", num_partitions=shrink(16, store.scale, 1)
    )
    source = pa.table({"key": random.permutation(rows), "score": random.random(rows)})
    pq.write_table(source, folder / "source.parquet")
    for way in WAYS:
        shutil.copytree(original, folder / f"{way}.lance", copy_function=os.link)
    submit(folder, "backfill", {}, {})

    expected = table.drop_columns("score").append_column("score", source.sort_by("key")["score"])
    written = {way: size(folder / f"{way}.lance") - size(original) for way in WAYS}
    report = []
    for way, title in WAYS.items():
        changed = lance.dataset(folder / f"{way}.lance")
        if changed.to_table().sort_by("key") != expected:
            raise SystemExit(f"{title} left the wrong rows")
        covered = rows - changed.stats.index_stats("vectors")["num_unindexed_rows"]
        report.append([title, written[way], f"{written[way] / written['jvm']:.2f}", covered])
    print_table(["", "Bytes written", "Times one JVM's", "Rows in the vector index"], report)
