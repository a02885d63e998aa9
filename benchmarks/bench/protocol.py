"""The messages between the driver and a worker process, each a line of JSON.

A job without a `table` only loads its source, which the worker keeps for the jobs that follow.
The Java runner speaks the same protocol.
"""

from typing import Literal, NotRequired, TypedDict

from bench.workloads import Delivery, Operation

# A table is a folder. This is the database inside that of DuckDB.
DUCKDB_FILE = "table.duckdb"


class Job(TypedDict):
    table: str | None
    source: str | None
    delivery: Delivery
    # `changes` reads those of the latest version.
    operation: Operation | Literal["changes"]
    keys: list[str]
    condition: str | None
    values: dict[str, str]
    sql: str | None
    scope: str | None
    latestBy: str | None
    # For pylance. lance-merge decides for itself.
    useIndex: bool
    # Each batch of the source is a merge of its own.
    feed: bool
    memoryLimit: int | None
    writeMode: str | None
    maintainEvery: int | None
    autoMaintenance: bool


class Timing(TypedDict):
    # From before the table is opened to the return of the last call. With automatic
    # maintenance, it runs until the table is closed.
    seconds: float
    # The time of each call that was made. A slow peer gives up a feed early.
    calls: list[float]
    phases: NotRequired[dict[str, float]]
    bytesSpilled: NotRequired[int]
    rowsScanned: NotRequired[int]
    changes: NotRequired[list[dict[str, object]]]
