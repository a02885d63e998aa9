"""Makes the rows of tables and sources. The same arguments always give the same rows."""

import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench.workloads import DAYS, Change, Table

BATCH_ROWS = 100_000
DIMENSIONS = 768
TPCH = ("orders", "lineitem")


def table_rows(table: Table, scale: float) -> pa.RecordBatchReader:
    if table.kind in TPCH:
        return _tpch(table.kind, scale).to_reader()
    random = _seeded(table.origin.name)

    def batch(start: int) -> pa.RecordBatch:
        count = min(BATCH_ROWS, table.rows - start)
        columns = {"key": _keys(table, start, count, random)}
        if table.kind == "daily":
            days = np.arange(start, start + count) * DAYS // table.rows
            columns["day"] = pa.array(days, pa.int32())
        if table.kind == "uneven":
            columns["b"] = _uneven(range(start, start + count), table.rows, random)
        rows = pa.record_batch(columns | _values(table, count, random))
        if table.only_day is None:
            return rows
        return rows.filter(pc.equal(rows["day"], table.only_day))

    empty = batch(table.rows)
    return pa.RecordBatchReader.from_batches(
        empty.schema, map(batch, range(0, table.rows, BATCH_ROWS))
    )


def source_rows(table: Table, change: Change, stored: lance.LanceDataset) -> Iterator[pa.Table]:
    """Yields the source in batches: one for each merge, if the change is a feed."""
    random = _seeded(table.name + change.name)
    keys = _source_keys(table, change, stored.to_table(table.keys, filter=change.scope), random)
    step = change.rows if change.merges > 1 else BATCH_ROWS
    for start in range(0, len(keys), step):
        part = keys.slice(start, step)
        if change.narrow:
            values = {"v2": pa.array(random.random(len(part)))}
        elif table.kind in TPCH:
            # The values of other rows keep the data's distribution.
            others = stored.take(random.integers(stored.count_rows(), size=len(part)))
            values = dict(zip(others.column_names, others.columns, strict=True))
        else:
            values = _values(table, len(part), random)
        if change.day is not None:
            values["day"] = pa.array(np.full(len(part), change.day, np.int32))
        columns = values | {key: part[key] for key in table.keys}
        schema = pa.schema(field for field in stored.schema if field.name in columns)
        yield pa.table(columns, schema=schema).combine_chunks()


def _source_keys(
    table: Table, change: Change, stored: pa.Table, random: np.random.Generator
) -> pa.Table:
    existing, new = change.existing * change.merges, change.new * change.merges
    if change.clustered:
        return stored.slice(0, existing)
    if change.one_key:
        return stored.take(np.zeros(existing, np.int64))

    def sample(count: int) -> pa.Table:
        return stored.take(random.choice(len(stored), count, replace=False))

    if table.kind in TPCH:
        # Real keys, moved past the last order.
        fresh, order = sample(new), table.keys[0]
        fresh = fresh.set_column(0, stored.field(0), pc.add(fresh[order], pc.max(stored[order])))
    else:
        fresh = pa.table([_keys(table, table.rows, new, random)], schema=stored.schema)
    # Each row of this matrix holds the positions of one merge's keys.
    positions = np.hstack(
        [
            np.arange(existing).reshape(change.merges, change.existing),
            np.arange(existing, existing + new).reshape(change.merges, change.new),
        ]
    )
    if existing:
        random.permuted(positions, axis=1, out=positions)
    return pa.concat_tables([sample(existing), fresh]).combine_chunks().take(positions.ravel())


def _seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def _keys(table: Table, start: int, count: int, random: np.random.Generator) -> pa.Array:
    if table.kind == "uuid":
        digits = random.bytes(16 * count).hex().encode()
        return _strings(np.frombuffer(digits, np.uint8), 32)
    return pa.array(np.arange(start, start + count, dtype=np.int64))


def _values(table: Table, count: int, random: np.random.Generator) -> dict[str, pa.Array]:
    def letters() -> pa.Array:
        return _strings(random.integers(ord("a"), ord("z") + 1, 48 * count, np.uint8), 48)

    if table.kind == "wide":
        return {f"v{column}": pa.array(random.random(count)) for column in range(table.columns)}
    if table.kind == "uneven":
        return {"v2": pa.array(random.random(count))}
    if table.kind == "vector":
        floats = random.random(count * DIMENSIONS, np.float32)
        wide = {"vector": pa.FixedSizeListArray.from_arrays(floats, DIMENSIONS)}
    else:
        wide = {"v0": letters(), "v1": letters()}
    return wide | {"v2": pa.array(random.random(count))}


def _uneven(rows: range, table_rows: int, random: np.random.Generator) -> pa.Array:
    """Values of 16 bytes. One in 12,500 has 20 MB, and those lie side by side."""
    huge = range(table_rows // 2, table_rows // 2 + table_rows // 12_500)
    return pa.array([random.bytes(20_000_000 if row in huge else 16) for row in rows], pa.binary())


def _strings(text: NDArray[np.uint8], width: int) -> pa.Array:
    offsets = np.arange(0, len(text) + 1, width, dtype=np.int32)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))


def _tpch(name: str, scale: float) -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--scale-factor={scale}", f"--tables={name}", f"--output-dir={folder}"]
        subprocess.run(["tpchgen-cli", "parquet", "--quiet", *options], check=True)
        rows = pq.read_table(Path(folder, f"{name}.parquet"))
    fields = [f.with_type(pa.string()) if f.type == pa.string_view() else f for f in rows.schema]
    return rows.cast(pa.schema(fields))
