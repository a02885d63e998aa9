"""What one upsert into 5 million rows moves, when all of it goes through the executors."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
from bench.store import Store
from bench.workloads import Change, Table, Workload
from common import print_table, submit, to_parquet
from harness.spark.events import Event, Events, event_log

WORKLOAD = Workload("shuffle", "spark", Table("plain", 5_000_000), Change(250_000, 250_000), ())


def totals(tasks: list[Event]) -> tuple[int, int, int, int, int, int]:
    shuffled = [task["Shuffle Write Metrics"] for task in tasks]
    return (
        len(tasks),
        sum(task["Executor Run Time"] for task in tasks),
        sum(task["Input Metrics"]["Bytes Read"] for task in tasks),
        sum(metrics["Shuffle Records Written"] for metrics in shuffled),
        sum(metrics["Shuffle Bytes Written"] for metrics in shuffled),
        sum(task["Result Size"] for task in tasks),
    )


def measure(store: Store, folder: Path) -> None:
    workload = WORKLOAD.scaled(store.scale)
    source = pa.ipc.open_stream(store.source(workload)).read_all()
    to_parquet(source.to_reader(), folder / "source.parquet")
    store.copy(workload.table, "lance", folder / "table.lance")
    submit(folder, "shuffle", {}, event_log(folder) | {"spark.lancemerge.driverBytes": "0"})
    if store.found(workload.table, "lance", folder / "table.lance") != store.expected(workload, 1):
        raise SystemExit("The merge left the wrong rows")

    events = Events(folder)
    names = {
        stage["Stage ID"]: stage["Stage Name"].rpartition(": ")[2]
        for job in events.of("JobStart")
        for stage in job["Stage Infos"]
    }
    stages: dict[int, list[Event]] = defaultdict(list)
    for task in events.tasks("measured"):
        stages[task["Stage ID"]].append(task["Task Metrics"])
    table = [(names[stage], *totals(tasks)) for stage, tasks in sorted(stages.items())]
    heads = ["Round", "Tasks", "Task ms", "Input bytes", "Blocks", "Shuffle bytes", "Result bytes"]
    print_table(heads, table)

    # Of the two sides that a merge shuffles, only the source is read from Spark's blocks.
    maps = [(read, sent) for name, _, _, read, _, sent, _ in table if name == "merge" and sent]
    [of_source], [of_keys] = ([sent for read, sent in maps if bool(read) == s] for s in (1, 0))
    later = sum(row[5] for row in table) - of_source - of_keys
    rows, keys = len(source), events.metrics("measured")["table keys read"]
    print(
        f"\n{rows:,} source rows, half of them new, of {source.nbytes / rows:.0f} bytes in Arrow."
    )
    print(f"Shuffled: {of_source / rows:.1f} bytes a row to match, and {later / rows:.1f} later;")
    print(f"{of_keys / keys:.2f} bytes for each of {keys:,} table keys.")
    print(f"Sent to the driver: {sum(row[6] for row in table) / rows:.2f} bytes a source row.")
