"""Digests of a table's rows, which tell whether a run left the right ones."""

from typing import NamedTuple

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.workloads import VALUES, Workload


class Digest(NamedTuple):
    """The number of rows and the sum of their hashes, which no order of rows changes."""

    rows: int
    total: int

    def plus(self, rows: int, total: int) -> "Digest":
        return Digest(self.rows + rows, (self.total + total) % 2**64)


def of_rows(rows: duckdb.DuckDBPyRelation) -> Digest:
    [(count, total)] = rows.aggregate(f"count(*), sum({_hash(rows.columns)})").fetchall()
    return Digest(0, 0).plus(count, total or 0)


def row_hashes(table: lance.LanceDataset) -> NDArray[np.uint64]:
    """The hash of each row, in the table's order."""
    with duckdb.connect() as sql:
        sql.register("target", table.scanner().to_reader())
        query = f"SELECT {_hash(table.schema.names)} AS hashes FROM target"
        return np.asarray(sql.sql(query).fetchnumpy()["hashes"], np.uint64)


def of_lance(
    table: lance.LanceDataset, original: lance.LanceDataset, hashes: NDArray[np.uint64]
) -> Digest:
    """Digests a changed copy of `original`, given the original's `row_hashes`.

    Where a fragment has kept its data files, only its deletions are read.
    """
    known = {}
    start = 0
    for fragment in original.get_fragments():
        known[_files(fragment)] = hashes[start : start + fragment.physical_rows]
        start += fragment.physical_rows

    digest = Digest(0, 0)
    changed = []
    for fragment in table.get_fragments():
        live = known.get(_files(fragment))
        if live is None:
            changed.append(fragment)
            continue
        if fragment.metadata.deletion_file is not None:
            scan = table.scanner(
                columns=[], with_row_address=True, fragments=[fragment], batch_size=len(live)
            )
            # The low half of an address is the row's position in its fragment.
            live = live[scan.to_table()["_rowaddr"].to_numpy().astype(np.uint32)]
        digest = digest.plus(len(live), int(live.sum()))
    if changed:
        rows = duckdb.from_arrow(table.scanner(fragments=changed).to_reader())
        digest = digest.plus(*of_rows(rows))
    return digest


def expected(workload: Workload, table: lance.LanceDataset, source: pa.RecordBatchReader) -> Digest:
    """Digests the right result, stated as an outer join so that no engine's merge defines it."""
    keys = workload.table.keys
    in_source, in_target = f"source.{keys[0]} IS NOT NULL", f"target.{keys[0]} IS NOT NULL"
    source_wins = f"{in_source} AND (NOT {in_target} OR {workload.condition or 'true'})"
    columns = [
        f"if({source_wins}, source.{name}, target.{name}) AS {name}"
        if name in source.schema.names
        else f"target.{name}"
        for name in table.schema.names
    ]
    join = "LEFT" if workload.operation == "update" else "FULL"
    with duckdb.connect() as sql:
        # Streams have no statistics. This keeps the table on the side that is not held in memory.
        sql.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        sql.register("target", table.scanner().to_reader())
        sql.register("source", source)
        rows = "(FROM source ORDER BY v2 DESC LIMIT 1)" if workload.change.one_key else "source"
        joined = f"target {join} JOIN {rows} AS source USING ({', '.join(keys)})"
        if workload.operation == "sync":
            joined += f" WHERE {in_source} OR target.day <> {workload.change.day}"
        return of_rows(sql.sql(f"SELECT {', '.join(columns)} FROM {joined}"))


def after_statement(workload: Workload, table: lance.LanceDataset) -> Digest:
    """Digests the right result of a delete or an update, stated as a query."""
    rows = duckdb.from_arrow(table.scanner().to_reader())
    if workload.operation == "delete":
        return of_rows(rows.filter(f"({workload.condition}) IS NOT TRUE"))
    values = (f"if({workload.condition}, {sql}, {name}) AS {name}" for name, sql in VALUES.items())
    return of_rows(rows.project(f"* REPLACE ({', '.join(values)})"))


def after_changes(before: Digest, changes: pa.Table) -> Digest:
    """Takes out the rows that the changes remove, and puts in those that they bring."""

    def of_kinds(*kinds: str) -> Digest:
        rows = changes.filter(pc.field("_change_type").isin(kinds))
        return of_rows(duckdb.from_arrow(rows.drop_columns(["_commit_version", "_change_type"])))

    gone = of_kinds("delete", "update_preimage")
    return before.plus(*of_kinds("insert", "update_postimage")).plus(-gone.rows, -gone.total)


def _files(fragment: lance.LanceFragment) -> tuple[tuple[str, tuple[int, ...]], ...]:
    return tuple((file.path, tuple(file.fields)) for file in fragment.metadata.files)


def _hash(columns: list[str]) -> str:
    # DuckDB combines the columns' hashes cheaply, so the outer call mixes them before the sum.
    return f"hash(hash({', '.join(columns)}))"
