"""The cache of generated tables, sources and expected results. Each is made on first use."""

import itertools
import json
import os
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import deltalake
import duckdb
import lance
import numpy as np
import pyarrow as pa

from bench import digest, generate, worker
from bench.digest import Digest
from bench.protocol import DUCKDB_FILE
from bench.workloads import Table, Workload, shrink

Format = Literal["lance", "duckdb", "delta"]

_ROWS_PER_FILE = 1 << 20
# With its default pool, pylance may run out of memory as it sorts the keys of a large index.
_SORT_MEMORY = {"LANCE_MEM_POOL_SIZE": str(2 << 30)}


class Store:
    """The data of one scale. Its methods take workloads and tables that are already scaled."""

    def __init__(self, root: Path, scale: float, library: Path | None = None) -> None:
        self.scale = scale
        self._library = library
        self._folder = root / f"scale-{scale:g}"

    def table(self, table: Table, form: Format = "lance") -> Path:
        write = {"lance": self._write_lance, "duckdb": self._write_duckdb}.get(
            form, self._write_delta
        )
        return self._cached(f"{table.name}.{form}", lambda path: write(table, path))

    def copy(self, table: Table, form: Format, path: Path) -> None:
        """Makes a copy that a run may change. Only DuckDB changes its files in place."""
        link = _copy_synced if form == "duckdb" else os.link
        shutil.copytree(self.table(table, form), path, copy_function=link)

    def source(self, workload: Workload) -> Path:
        """An Arrow IPC stream of the workload's source rows."""
        table = workload.table.origin

        def write(path: Path) -> None:
            batches = generate.source_rows(table, workload.change, self._open(table))
            first = next(batches)
            with pa.ipc.new_stream(str(path), first.schema) as writer:
                for batch in itertools.chain([first], batches):
                    writer.write_table(batch)

        return self._cached(f"{table.name}-{workload.change.name}.arrows", write)

    def expected(self, workload: Workload, merges: int) -> Digest:
        """The digest of the table after the workload's first `merges` merges."""
        table = workload.table.unindexed
        source = self.source(workload) if workload.has_source else None

        def compute() -> Digest:
            if source is None:
                return digest.after_statement(workload, self._open(table))
            rows = pa.ipc.open_stream(pa.OSFile(str(source)))
            if merges < workload.change.merges:
                rows = rows.read_all().slice(0, merges * workload.change.rows).to_reader()
            return digest.expected(workload, self._open(table), rows)

        clauses = zlib.crc32(f"{workload.operation} {workload.condition}".encode())
        path = self._cached(
            f"{table.name}-{workload.change.name}-{clauses:08x}-{merges}.json",
            lambda path: _write_json(path, compute()),
        )
        return Digest(*json.loads(path.read_text()))

    def has_changes(self, workload: Workload, changes: list[dict[str, object]]) -> bool:
        """Whether these are of the kinds that the merge makes, and lead to its right result."""
        old, new = workload.change.existing, workload.change.new
        kinds = Counter(row["_change_type"] for row in changes)
        if kinds != Counter(update_preimage=old, update_postimage=old, insert=new):
            return False
        hashes = np.load(self.hashes(workload.table), mmap_mode="r")
        before = Digest(len(hashes), int(hashes.sum()))
        found = digest.after_changes(before, pa.Table.from_pylist(changes))
        return found == self.expected(workload, 1)

    def found(self, table: Table, form: Format, path: Path) -> Digest:
        """The digest of a changed copy of a table."""
        if form == "lance":
            hashes = np.load(self.hashes(table), mmap_mode="r")
            return digest.of_lance(lance.dataset(path), self._open(table.unindexed), hashes)
        if form == "delta":
            # delta-rs rewrites whole files, so the table is exactly the rows of those it lists.
            return digest.of_rows(duckdb.read_parquet(deltalake.DeltaTable(path).file_uris()))
        with duckdb.connect(path / DUCKDB_FILE, read_only=True) as sql:
            return digest.of_rows(sql.table("target"))

    def hashes(self, table: Table) -> Path:
        table = table.unindexed
        return self._cached(
            f"{table.name}.npy", lambda path: np.save(path, digest.row_hashes(self._open(table)))
        )

    def _open(self, table: Table) -> lance.LanceDataset:
        return lance.dataset(self.table(table))

    def _write_lance(self, table: Table, path: Path) -> None:
        if not table.indexed:
            rows = generate.table_rows(table, self.scale)
            per_file = shrink(_ROWS_PER_FILE, self.scale, 100)
            lance.write_dataset(
                rows, path, max_rows_per_file=per_file, enable_stable_row_ids=table.stable_row_ids
            )
            return
        self.copy(table.unindexed, "lance", path)
        if table.our_index:
            worker.create_index(path, table.keys, self._library)
            return
        indexed = lance.dataset(path)
        with patch.dict(os.environ, _SORT_MEMORY):
            indexed.create_scalar_index("day" if table.kind == "daily" else "key", "BTREE")
        if table.kind == "vector":
            indexed.create_index("vector", "IVF_SQ", num_partitions=shrink(16, self.scale, 1))

    def _write_duckdb(self, table: Table, path: Path) -> None:
        path.mkdir()
        with duckdb.connect(path / DUCKDB_FILE) as sql:
            sql.from_arrow(self._open(table).scanner().to_reader()).create("target")

    def _write_delta(self, table: Table, path: Path) -> None:
        deltalake.write_deltalake(path, self._open(table).scanner().to_reader())

    def _cached(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self._folder / name
        if not path.exists():
            if self.scale >= 0.1:
                print(f"Generating {path}", file=sys.stderr)
            # An interrupted write leaves nothing under the final name.
            draft = self._folder / f"{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            write(draft / name)
            (draft / name).rename(path)
            shutil.rmtree(draft)
        return path


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value))


def _copy_synced(source: str, target: str) -> None:
    """Copies a file to the disk, so that the run does not pay for flushing it."""
    shutil.copyfile(source, target)
    with open(target, "rb") as file:
        os.fsync(file.fileno())
