"""The tables of the benchmark, the changes to them, and the check of each result."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bench import BenchmarkError, generate
from bench.workloads import Table
from harness import checks, s3

OLD_ROWS, NEW_ROWS = 80, 20


@dataclass(frozen=True)
class Layout:
    fragments: int
    uuid_key: bool = False
    indexed: bool = False

    def __str__(self) -> str:
        key, index = "UUID" if self.uuid_key else "int", "BTREE" if self.indexed else "none"
        return f"{self.fragments}, {key}, {index}"


class RemoteTable:
    """A table on the S3 server, which is reached here without the delay."""

    def __init__(self, layout: Layout, rows: int) -> None:
        self.uri = f"s3://{s3.BUCKET}/{uuid.uuid4()}.lance"
        # Rows beyond the table's give the new keys.
        more = Table("uuid" if layout.uuid_key else "plain", rows + 100_000)
        made = generate.table_rows(more, 1).read_all().select(["key", "v0", "v2"])
        self._rows, self._unused = made.slice(0, rows), made.slice(rows)
        table = lance.write_dataset(
            self._rows,
            self.uri,
            max_rows_per_file=-(-rows // layout.fragments),
            storage_options=s3.storage_options(),
        )
        if layout.indexed:
            table.create_scalar_index("key", "BTREE")
        self._original = table

    def restore(self) -> None:
        self._original.checkout_version(self._original.version).restore()

    def upserts(self, count: int) -> list[pa.Table]:
        """Sources with some old keys and some new ones. No two share a key."""
        old = np.random.default_rng(0).choice(len(self._rows), (count, OLD_ROWS), replace=False)
        parts = [
            [self._rows.take(rows), self._unused.slice(turn * NEW_ROWS, NEW_ROWS)]
            for turn, rows in enumerate(old)
        ]
        return [_changed(pa.concat_tables(part)) for part in parts]

    def backfill(self) -> pa.Table:
        """One column of every tenth row."""
        return _changed(self._rows.take(np.arange(0, len(self._rows), 10))).select(["key", "v2"])

    def check(self, applied: Sequence[pa.Table], new_rows: int) -> None:
        table = checks.validated(self.uri, s3.storage_options())
        found = table.to_table(columns=["key", "v2"], filter="v2 < 0").sort_by("key")
        expected = pa.concat_tables(part.select(["key", "v2"]) for part in applied).sort_by("key")
        if found != expected or table.count_rows() != len(self._rows) + new_rows:
            raise BenchmarkError(f"{self.uri} has the wrong rows")


def _changed(rows: pa.Table) -> pa.Table:
    """Only changed rows have a negative v2."""
    return rows.set_column(2, "v2", pc.subtract(rows["v2"], 2)).combine_chunks()
