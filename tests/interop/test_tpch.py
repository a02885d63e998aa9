"""TPC-H lineitem, upserted on its composite key, equals DuckDB's answer."""

import subprocess

import duckdb
import lance
import pyarrow.parquet as pq
import pytest
from harness.checks import in_order, validated
from harness.java import Source, write_arrow

KEYS = ("l_orderkey", "l_linenumber")


@pytest.fixture(scope="module")
def lineitem(tmp_path_factory):
    """The table, a source that changes a tenth of it and adds orders, and the merged rows."""
    folder = tmp_path_factory.mktemp("tpch")
    command = ["tpchgen-cli", "parquet", "--quiet", "--scale-factor=0.05", "--tables=lineitem"]
    subprocess.run([*command, f"--output-dir={folder}"], check=True)
    db = duckdb.connect()
    db.read_parquet(str(folder / "lineitem.parquet")).create("generated")
    db.execute("""
        CREATE TABLE lineitem AS FROM generated WHERE l_orderkey % 50 <> 0;
        CREATE TABLE changes AS
          SELECT * REPLACE ('changed ' || l_comment AS l_comment, l_shipdate + 1 AS l_shipdate)
          FROM generated WHERE l_orderkey % 50 = 0 OR l_partkey % 10 = 0
          ORDER BY hash(l_orderkey, l_linenumber);
    """)
    before = db.table("lineitem").to_arrow_table()
    db.execute("""
        MERGE INTO lineitem USING changes USING (l_orderkey, l_linenumber)
        WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT
    """)
    after = in_order(db.table("lineitem").to_arrow_table(), KEYS)
    return before, db.table("changes").to_arrow_table(), after


@pytest.mark.parametrize(
    "kind", ["LIST", "SUPPLIER", "ONE_SHOT", "PARQUET", "ARROW_FILES", "LANCE"]
)
def test_java_upserts_a_table_of_pylance(java, uri, tmp_path, lineitem, kind):
    before, changes, after = lineitem
    lance.write_dataset(before, uri, max_rows_per_file=70_000)
    write = {
        "PARQUET": lambda path, rows: pq.write_table(rows, path, row_group_size=5000),
        "LANCE": lambda path, rows: lance.write_dataset(rows, path, max_rows_per_file=5000),
    }.get(kind, write_arrow)
    write(tmp_path / "changes", changes)

    result = java.table(uri).merge(Source(kind, [tmp_path / "changes"]), on=KEYS)

    assert result["numInsertedRows"] == len(after) - len(before)
    assert result["numUpdatedRows"] == len(changes) - result["numInsertedRows"]
    assert in_order(validated(uri).to_table(), KEYS) == after


def test_pylance_upserts_a_table_of_java(java, uri, lineitem):
    before, changes, after = lineitem
    table = java.table(uri).create(before.schema)
    table.insert(before)
    assert validated(uri).to_table() == before
    half = len(changes) // 2
    table.merge(changes[:half], on=KEYS)

    upsert = validated(uri).merge_insert(list(KEYS))
    upsert.when_matched_update_all().when_not_matched_insert_all().execute(changes[half:])

    assert in_order(table.scan(), KEYS) == after
    assert table.call("countRows") == len(after)
    assert table.call("version") == validated(uri).version
