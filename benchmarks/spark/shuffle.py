"""What one upsert into 5 million rows moves, when all of it goes through the executors."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
from bench.store import Store
from bench.workloads import Change, Table, Workload
from common import print_table, submit, to_parquet
from harness.spark.events import Event, Events, event_log

WORKLOAD = Workload("shuffle", "spark", Table("plain", 5_000_000), Change(250_000, 250_000), ())


def measure(store: Store, folder: Path) -> None:
    workload = WORKLOAD.scaled(store.scale)
    source = pa.ipc.open_stream(store.source(workload)).read_all()
    to_parquet(source.to_reader(), folder / "source.parquet")
    store.copy(workload.table, "lance", folder / "table.lance")
    submit(folder, "shuffle", {}, event_log(folder) | {"spark.lancemerge.driverBytes": "0"})
    if store.found(workload.table, "lance", folder / "table.lance") != store.expected(workload, 1):
        raise SystemExit("The merge left the wrong rows")

    events = Events(folder)
    rows, keys = len(source), events.metrics("measured")["table keys read"]
    stages: dict[int, list[Event]] = defaultdict(list)
    for task in events.tasks("measured"):
        stages[task["Stage ID"]].append(task["Task Metrics"])
    table = []
    for stage, tasks in sorted(stages.items()):
        written = [task["Shuffle Write Metrics"] for task in tasks]
        shuffled = sum(metrics["Shuffle Bytes Written"] for metrics in written)
        blocks = sum(metrics["Shuffle Records Written"] for metrics in written)
        results = sum(task["Result Size"] for task in tasks)
        seconds = sum(task["Executor Run Time"] for task in tasks) / 1000
        table.append([stage, len(tasks), f"{seconds:.2f} s", blocks, shuffled, results])
    print_table(["Stage", "Tasks", "Task time", "Blocks", "Shuffle bytes", "Result bytes"], table)
    print(rows, keys)
