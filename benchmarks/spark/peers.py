"""One MERGE of a tenth of TPC-H lineitem, on our table, on Iceberg's and on Delta's."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import lance
import pyarrow as pa
from bench.store import Store
from bench.workloads import Change, Table, Workload
from common import print_table, submit, to_parquet
from harness.spark.distribution import LATEST, Distribution
from harness.spark.formats import all_formats, peer_jars

LINEITEM = Table("lineitem")
ENGINES = ("lance", "iceberg", "delta")


def measure(store: Store, folder: Path, runs: int, partitions: Sequence[int]) -> None:
    target = lance.dataset(store.table(LINEITEM))
    changed = target.count_rows() // 10
    workload = Workload("spark", "spark", LINEITEM, Change(existing=changed, new=0), ())
    to_parquet(target.scanner(batch_size=1 << 17).to_reader(), folder / "target.parquet")
    to_parquet(pa.ipc.open_stream(store.source(workload)), folder / "source.parquet")
    expected = store.expected(workload, 1)

    # The first run warms the engines up.
    order = [partitions[0], *[*partitions] * runs]
    for run in range(len(order)):
        store.copy(LINEITEM, "lance", folder / f"{run}.lance")
    plan = {"keys": LINEITEM.keys, "order": order}
    spark = Distribution(LATEST)
    result = submit(folder, "peers", plan, all_formats(spark, folder), peer_jars(spark))

    samples = result["samples"]
    for run, sample in enumerate(samples):
        if store.found(LINEITEM, "lance", folder / f"{run}.lance") != expected:
            raise SystemExit(f"lance-merge left the wrong rows in run {run}")
        if sample["icebergAddedAndDeleted"] != [changed, changed]:
            raise SystemExit(f"Iceberg did not replace {changed} rows in run {run}: {sample}")
        if sample["deltaUpdatedAndCopied"] != [changed, 0]:
            raise SystemExit(f"Delta did not write just {changed} rows in run {run}: {sample}")
    if result["digests"]["delta"] != result["digests"]["lance"]:
        raise SystemExit(f"Delta's last table has other rows than ours: {result['digests']}")

    rows = []
    for count in partitions:
        own = [sample for sample in samples[1:] if sample["partitions"] == count]
        seconds = [statistics.median(sample[name] for sample in own) for name in ENGINES]
        ratios = [f"{theirs / seconds[0]:.1f}" for theirs in seconds[1:]]
        rows.append([count, *(f"{time:.2f} s" for time in seconds), *ratios])
    heads = ["lance-merge", "Iceberg", "Delta", "Times Iceberg's speed", "Times Delta's"]
    print_table(["Partitions", *heads], rows)
