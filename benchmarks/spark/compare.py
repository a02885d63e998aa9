"""Times a merge from Spark beside Iceberg's MERGE INTO, checks it, and prints a Markdown table."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.parquet as pq
from bench import CORES
from bench.store import Store
from bench.workloads import Change, Table, Workload
from harness.spark.distribution import CACHE, LATEST, Distribution, maven_jar

ICEBERG = ("org.apache.iceberg", "iceberg-spark-runtime-4.1_2.13", "1.12.0")
PARTITIONS = (2, 8, 32)
LINEITEM = Table("lineitem")


def to_parquet(rows: pa.RecordBatchReader, path: Path) -> None:
    with pq.ParquetWriter(path, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def measure(store: Store, runs: int, folder: Path) -> list[dict[str, Any]]:
    target = lance.dataset(store.table(LINEITEM))
    changed = target.count_rows() // 10
    workload = Workload("spark", "spark", LINEITEM, Change(existing=changed, new=0), ())
    to_parquet(target.scanner(batch_size=1 << 17).to_reader(), folder / "target.parquet")
    to_parquet(pa.ipc.open_stream(store.source(workload)), folder / "source.parquet")
    expected = store.expected(workload, 1)

    # The first run warms both engines up.
    plan = [PARTITIONS[1], *PARTITIONS * runs]
    for run in range(len(plan)):
        store.copy(LINEITEM, "lance", folder / f"{run}.lance")
    (folder / "plan.json").write_text(json.dumps({"keys": LINEITEM.keys, "partitions": plan}))
    settings = {
        "spark.master": f"local[{CORES}]",
        "spark.driver.memory": "6g",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": folder / "iceberg",
    }
    script = Path(__file__).with_name("timed_job.py")
    Distribution(LATEST).submit(script, folder, settings, [maven_jar(*ICEBERG)])

    samples: list[dict[str, Any]] = json.loads((folder / "samples.json").read_text())
    for run, sample in enumerate(samples):
        if store.found(LINEITEM, "lance", folder / f"{run}.lance") != expected:
            raise SystemExit(f"lance-merge left the wrong rows in run {run}")
        if sample["icebergAddedAndDeleted"] != [changed, changed]:
            raise SystemExit(f"Iceberg did not replace {changed} rows in run {run}: {sample}")
    return samples[1:]


def report(samples: list[dict[str, Any]]) -> None:
    print("| Partitions | lance-merge | Iceberg | Times as fast | Target keys read |")
    print("| --: | --: | --: | --: | --: |")
    for partitions in PARTITIONS:
        runs = [sample for sample in samples if sample["partitions"] == partitions]
        ours, theirs = (statistics.median(r[name] for r in runs) for name in ("lance", "iceberg"))
        keys = max(run["keysRead"] for run in runs)
        print(f"| {partitions} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} | {keys:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/spark/run", description=__doc__)
    parser.add_argument("-n", "--runs", type=int, default=3, help="runs of each (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor (default: 1)")
    parser.add_argument("--data", type=Path, default=CACHE / "benchmark", help="cache folder")
    arguments = parser.parse_args()
    if arguments.runs < 1 or not arguments.scale >= 0.001:
        parser.error("--runs must be at least 1, and --scale at least 0.001")
    arguments.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="spark-", dir=arguments.data.absolute()) as folder:
        report(measure(Store(arguments.data, arguments.scale), arguments.runs, Path(folder)))


if __name__ == "__main__":
    main()
