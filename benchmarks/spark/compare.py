"""Measures merges from Spark, checks their results, and prints Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import backfill
import peers
import shuffle
import stream
from bench.store import Store
from harness.spark.distribution import CACHE

PARTS = {"peers": peers, "stream": stream, "backfill": backfill, "shuffle": shuffle}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benchmarks/spark/run",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:10}{p.__doc__}" for name, p in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=[*PARTS], help="the parts (default: all)")
    add("-n", "--runs", type=int, default=3, help="runs of each engine in peers (default: 3)")
    add("--partitions", type=int, nargs="+", default=[8], help="Spark's, in peers (default: 8)")
    add("--scale", type=float, default=1, help="multiplies the tables' rows (default: 1)")
    add("--data", type=Path, default=CACHE / "benchmark", help="cache folder")
    arguments = parser.parse_args()
    if min(arguments.runs, *arguments.partitions) < 1 or not arguments.scale >= 0.001:
        parser.error("--runs and --partitions must be at least 1, and --scale at least 0.001")
    arguments.data.mkdir(parents=True, exist_ok=True)
    store = Store(arguments.data, arguments.scale)
    for name in arguments.only:
        print(f"\n{PARTS[name].__doc__}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="spark-", dir=arguments.data.absolute()) as folder:
            if name == "peers":
                peers.measure(store, Path(folder), arguments.runs, arguments.partitions)
            else:
                PARTS[name].measure(store, Path(folder))


if __name__ == "__main__":
    main()
