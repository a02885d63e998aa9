"""What is measured: the tables, the changes applied to them, and the engines that take part."""

from dataclasses import dataclass, replace
from typing import Literal, Self

OURS = "lance-merge"
SYNCED = "lance-merge-synced"
ONE_CORE = "lance-merge-one-core"
PYLANCE = "pylance"
PYLANCE_DEFAULTS = "pylance-defaults"
DUCKDB = "duckdb"
DELTA = "delta-rs"
FLOOR = "floor"

MIB = 1 << 20
# A daily table has this many days of equal size, one after the other.
DAYS = 50
# What the operation `set` assigns.
VALUES = {"v2": "v2 + 1"}

Kind = Literal["plain", "uuid", "daily", "wide", "uneven", "vector", "orders", "lineitem"]
# A sync is an upsert within one day, which also deletes the day's rows that the source lacks.
# `delete` and `set` are statements with a predicate, and have no source.
Operation = Literal["upsert", "update", "insert", "sync", "delete", "set"]
# The first two are in memory before the clock starts. The others are read from a file.
Delivery = Literal["batches", "stream", "fileStream", "fileSupplier"]


def shrink(count: int, scale: float, least: int) -> int:
    """Scales a count, but not below `least` unless it was there already."""
    return max(round(count * scale), min(count, least))


@dataclass(frozen=True)
class Table:
    kind: Kind
    # The TPC-H tables take their size from the scale factor.
    rows: int = 0
    indexed: bool = False
    # lance-merge builds the index, and not pylance.
    our_index: bool = False
    stable_row_ids: bool = False
    # Of the `rows`, it holds only those of this day.
    only_day: int | None = None
    # The doubles beside the key of a wide table.
    columns: int = 0

    @property
    def name(self) -> str:
        traits = {
            f"-day{self.only_day}": self.only_day is not None,
            f"-by{self.columns}": self.columns > 0,
            "-stable": self.stable_row_ids,
            "-indexed": self.indexed,
            "-by-us": self.our_index,
        }
        return f"{self.kind}-{self.rows}" + "".join(name for name, has in traits.items() if has)

    @property
    def keys(self) -> list[str]:
        tpch = {"orders": ["o_orderkey"], "lineitem": ["l_orderkey", "l_linenumber"]}
        return tpch.get(self.kind, ["key"])

    @property
    def unindexed(self) -> Self:
        return replace(self, indexed=False, our_index=False)

    @property
    def origin(self) -> Self:
        """The table whose rows and sources this one shares."""
        return replace(self.unindexed, stable_row_ids=False, only_day=None)


@dataclass(frozen=True)
class Change:
    """Source rows, shuffled. The counts are those of one merge."""

    existing: int
    new: int
    merges: int = 1
    # Holds only the key and `v2`.
    narrow: bool = False
    # Holds the table's first keys, in order.
    clustered: bool = False
    # Holds only rows of this day.
    day: int | None = None
    # All rows have the table's first key, and the greatest `v2` wins. Otherwise no key repeats.
    one_key: bool = False

    @property
    def rows(self) -> int:
        return self.existing + self.new

    @property
    def scope(self) -> str | None:
        return None if self.day is None else f"day = {self.day}"

    @property
    def name(self) -> str:
        shape = ("-narrow" if self.narrow else "") + ("-clustered" if self.clustered else "")
        shape += "" if self.day is None else f"-day{self.day}"
        shape += "-one-key" if self.one_key else ""
        return f"{self.merges}x{self.existing}+{self.new}{shape}"


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    table: Table
    change: Change
    engines: tuple[str, ...]
    operation: Operation = "upsert"
    delivery: Delivery = "batches"
    # Matched rows are updated only where this holds. For a statement, it is the predicate.
    condition: str | None = None
    memory_limit: int | None = None
    write_mode: str | None = None
    # The number of merges between rounds of maintenance.
    maintain_every: int | None = None
    auto_maintenance: bool = False
    # Each engine merges through an index on the key that it built itself.
    own_index: bool = False
    # The merge as text, in place of the builder's clauses.
    sql: str | None = None
    # The merge runs before the clock starts. What is timed is reading its changes.
    reads_changes: bool = False
    # The least speed that we accept, as a multiple of tuned pylance's. Neither syncs.
    target: float | None = None

    @property
    def maintained(self) -> bool:
        return self.auto_maintenance or self.maintain_every is not None

    @property
    def has_source(self) -> bool:
        return self.operation not in ("delete", "set")

    def table_for(self, engine: str) -> Table:
        if not self.own_index:
            return self.table
        return replace(self.table, indexed=True, our_index=engine != PYLANCE)

    def scaled(self, scale: float) -> Self:
        change = self.change
        return replace(
            self,
            table=replace(
                self.table,
                rows=shrink(self.table.rows, scale, 1000),
                columns=shrink(self.table.columns, scale, 10),
            ),
            change=replace(
                change,
                existing=shrink(change.existing, scale, 10),
                new=shrink(change.new, scale, 10),
                merges=shrink(change.merges, scale, 10 if self.maintained else 3),
            ),
            memory_limit=self.memory_limit and shrink(self.memory_limit, scale, 16 * MIB),
            maintain_every=self.maintain_every and shrink(self.maintain_every, scale, 5),
        )


_20M = Table("plain", 20_000_000)
_5M = Table("plain", 5_000_000)
_2M = Table("plain", 2_000_000)
_UUID = Table("uuid", 5_000_000)
_DAILY = Table("daily", 20_000_000)

_SCATTERED = Change(25_000, 25_000)
_TRICKLE = Change(50, 50)
_FEED = replace(_TRICKLE, merges=50)
_LONG_FEED = replace(_TRICKLE, merges=2000)
_ONE_DAY = Change(396_000, 4_000, day=25)

_UPSERT_SQL = (
    "MERGE INTO t USING s ON t.key = s.key"
    " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
)

_OWN = (OURS, SYNCED)
_LANCE = (*_OWN, PYLANCE)
_PEERS = (*_LANCE, DUCKDB, DELTA)
_WITH_FLOOR = (*_PEERS, FLOOR)
_IN_DEPTH = (*_WITH_FLOOR, ONE_CORE)


def _under_limit(name: str, divisor: int) -> list[Workload]:
    """A source too wide for the memory limit, and one with too many keys for it."""
    wide = Workload(
        f"big-stream{name}",
        "limits",
        Table("plain", 20_000_000 // divisor),
        Change(10_000_000 // divisor, 32_000_000 // divisor),
        _OWN,
        delivery="fileStream",
        condition="source.v2 > target.v2",
        memory_limit=256 * MIB,
    )
    keys = Change(10_000_000 // divisor, 40_000_000 // divisor, narrow=True)
    return [
        wide,
        replace(
            wide, name=f"many-keys{name}", change=keys, delivery="fileSupplier", condition=None
        ),
    ]


def _odd_shapes(name: str, divisor: int) -> list[Workload]:
    """One key in every row, thousands of columns, and a few huge values."""
    hot = Workload(
        f"hot-key{name}",
        "shapes",
        Table("uuid", 100_000),
        Change(3_000_000 // divisor, 0, one_key=True),
        _OWN,
        delivery="fileSupplier",
        memory_limit=16 * MIB,
    )
    wide = Table("wide", 5000, columns=2000 // divisor)
    columns = Change(2500, 2500)
    rows = 500_000 // divisor
    large = Workload(
        f"large-values{name}",
        "shapes",
        Table("uneven", rows),
        Change(rows, 0, narrow=True),
        _OWN,
        "update",
        condition="target.b IS NOT NULL",
        memory_limit=64 * MIB,
    )
    return [
        large,
        replace(large, name=f"large-moves{name}", condition=None, write_mode="REWRITE_ROWS"),
        hot,
        replace(hot, name=f"many-columns{name}", table=wide, change=columns, delivery="batches"),
    ]


def _indexed_trickle(name: str, table: Table) -> Workload:
    return Workload(name, "key-index", table, _TRICKLE, _LANCE, own_index=True, target=3)


def _scoped(name: str, table: Table) -> Workload:
    return Workload(name, "scopes", table, _ONE_DAY, _OWN, "sync")


def _statements(name: str, operation: Operation, target: float) -> list[Workload]:
    """`v2` is uniform between 0 and 1, so these rows lie all over the table."""
    many = Workload(
        f"{name}-many",
        "statements",
        _20M,
        Change(0, 0),
        _LANCE,
        operation,
        condition="v2 < 0.2",
        target=target,
    )
    return [replace(many, name=f"{name}-few", condition="v2 < 0.001"), many]


_ALL = [
    Workload("stream", "single", _20M, _SCATTERED, _WITH_FLOOR, delivery="stream", target=20),
    Workload("scattered", "single", _20M, _SCATTERED, _IN_DEPTH, target=5),
    Workload("clustered", "single", _20M, Change(50_000, 0, clustered=True), _WITH_FLOOR, target=8),
    Workload("trickle", "single", _20M, _TRICKLE, _IN_DEPTH, target=4),
    Workload("uuid", "single", _UUID, _SCATTERED, _WITH_FLOOR, target=2.5),
    Workload("bulk", "single", _5M, Change(1_000_000, 1_000_000), _IN_DEPTH, target=3),
    Workload(
        "partial", "single", _20M, Change(50_000, 0, narrow=True), _WITH_FLOOR, "update", target=3.5
    ),
    Workload(
        "backfill",
        "single",
        _5M,
        Change(5_000_000, 0, narrow=True),
        _WITH_FLOOR,
        "update",
        target=3,
    ),
    Workload(
        "insert",
        "single",
        Table("plain", 0),
        Change(0, 2_000_000),
        (*_IN_DEPTH, PYLANCE_DEFAULTS),
        "insert",
        target=2,
    ),
    Workload("feed", "feeds", _20M, _FEED, _PEERS, target=10),
    Workload("uuid-feed", "feeds", _UUID, _FEED, _PEERS, target=20),
    Workload("indexed-feed", "feeds", replace(_20M, indexed=True), _FEED, _LANCE, target=1.2),
    Workload(
        "vector",
        "indices",
        Table("vector", 200_000, indexed=True),
        Change(20_000, 0, narrow=True),
        _LANCE,
        "update",
    ),
    Workload("orders", "tpch", Table("orders"), _SCATTERED, _WITH_FLOOR, target=1),
    Workload("lineitem", "tpch", Table("lineitem"), _SCATTERED, _WITH_FLOOR, target=1),
    Workload("scattered-2m", "sizes", _2M, _SCATTERED, _LANCE),
    Workload("scattered-5m", "sizes", _5M, _SCATTERED, _LANCE),
    Workload("stream-2m", "sizes", _2M, _SCATTERED, _LANCE, delivery="stream"),
    Workload("stream-5m", "sizes", _5M, _SCATTERED, _LANCE, delivery="stream"),
    *_under_limit("-tenth", 10),
    *_under_limit("", 1),
    *_odd_shapes("-tenth", 10),
    *_odd_shapes("", 1),
    Workload("long-feed", "maintenance", _20M, _LONG_FEED, _OWN, maintain_every=100),
    Workload("auto-feed", "auto-maintenance", _20M, _LONG_FEED, _OWN, auto_maintenance=True),
    Workload("stable-feed", "row-ids", replace(_20M, stable_row_ids=True), _FEED, _OWN),
    _indexed_trickle("indexed-trickle", _20M),
    _indexed_trickle("indexed-trickle-2m", _2M),
    _indexed_trickle("indexed-trickle-uuid", replace(_20M, kind="uuid")),
    _indexed_trickle("indexed-trickle-uuid-2m", replace(_2M, kind="uuid")),
    _scoped("scoped", _DAILY),
    _scoped("scoped-indexed", replace(_DAILY, indexed=True)),
    _scoped("scoped-alone", replace(_DAILY, only_day=_ONE_DAY.day)),
    *_statements("delete", "delete", target=1),
    *_statements("update", "set", target=2),
    Workload("merge-builder", "statements", _20M, _SCATTERED, _OWN),
    Workload("merge-sql", "statements", _20M, _SCATTERED, _OWN, sql=_UPSERT_SQL),
    Workload("changes-2m", "statements", _2M, _TRICKLE, (OURS,), reads_changes=True),
    Workload("changes", "statements", _20M, _TRICKLE, (OURS,), reads_changes=True),
]

WORKLOADS = {workload.name: workload for workload in _ALL}
