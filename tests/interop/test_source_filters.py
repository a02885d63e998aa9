"""A source's filter leaves out what DuckDB leaves out, and what it rules out is not read."""

import math

import duckdb
import lance
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.checks import stored
from harness.java import Source

PARTS, PART_ROWS = 20, 20_000


def write(form, rows, path, part_rows):
    if form == "fragments":
        lance.write_dataset(rows, path, max_rows_per_file=part_rows)
    elif form == "folders":
        pq.write_to_dataset(rows, path, partition_cols=["part"])
    else:
        pq.write_table(rows, path, row_group_size=part_rows)
    return lambda *steps: Source("LANCE" if form == "fragments" else "PARQUET", [path], steps)


every_form = pytest.mark.parametrize("form", ["folders", "row groups", "fragments"])


@every_form
def test_only_the_parts_that_may_match_are_read(java, uri, tmp_path, form):
    ids, random = np.arange(PARTS * PART_ROWS), np.random.default_rng(1)
    payload = pa.array([random.bytes(100) for _ in ids])
    rows = pa.table({"id": ids, "part": ids // PART_ROWS, "payload": payload})
    source = write(form, rows, tmp_path / "source", PART_ROWS)
    table = java.table(uri).create(rows.schema)

    def bytes_read(*steps):
        before = psutil.Process(java.process.pid).io_counters().read_chars
        table.insert(source(*steps), ["overwrite"])
        return psutil.Process(java.process.pid).io_counters().read_chars - before

    everything, one_part = bytes_read(), bytes_read({"filter": "part = 7"})

    assert stored(uri) == rows.slice(7 * PART_ROWS, PART_ROWS)
    assert everything > payload.nbytes * 0.9
    assert one_part < 2 * everything / PARTS


@every_form
def test_skipping_never_changes_the_rows(java, uri, tmp_path, form):
    rows = pa.table(
        {
            "id": range(8),
            "part": [1, 1, 2, 2, None, None, 10, 10],
            "f": [1.0, math.nan, -0.0, -1.0, None, None, math.inf, 2.0],
            "u": pa.array([0, 1, 2**63, 2**64 - 1, None, 5, 6, 7], pa.uint64()),
            "s": ["a", "é", "B", "", None, None, "z" * 100, "z" * 101],
        }
    )
    source = write(form, rows, tmp_path / "source", 2)
    table = java.table(uri).create(rows.schema)
    duckdb.sql("CREATE OR REPLACE TEMPORARY TABLE oracle AS FROM rows")

    for predicate in (
        *("part > 2", "part <> 1", "part IS NULL", "NOT (part = 1)", "part IN (2, 10)"),
        *("part = 1 OR id = 7", "part > 1.5", "part IS DISTINCT FROM 2", "coalesce(part, 2) = 2"),
        *("f > 5", "f = 0", "f <> 1", "u > 7", "u BETWEEN 1 AND 5", "id NOT IN (0, 1)"),
        *("s > 'z'", "s < 'a'", f"s = '{'z' * 101}'", "s IS NOT NULL", "s LIKE 'z%'", "false"),
    ):
        table.insert(source({"filter": predicate}), ["overwrite"])

        expected = duckdb.sql(f"SELECT id FROM oracle WHERE {predicate} ORDER BY id").fetchall()
        assert stored(uri)["id"].to_pylist() == [row[0] for row in expected], predicate


@every_form
def test_a_filter_on_a_replaced_column_sees_its_new_values(java, uri, tmp_path, form):
    rows = pa.table({"id": range(4), "part": [1, 1, 2, 2]})
    source = write(form, rows, tmp_path / "source", 2)
    steps = [{"withColumn": ["part", "3 - part"]}, {"filter": "part = 1"}]

    java.table(uri).create(rows.schema).insert(source(*steps))

    assert stored(uri) == pa.table({"id": [2, 3], "part": [1, 1]})
