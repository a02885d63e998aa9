"""TPC-H lineitem, upserted on its composite key, equals DuckDB's answer."""

import subprocess

import duckdb
import lance
import pyarrow.parquet as pq
import pytest
from harness.checks import in_order, validated
from harness.java import Java, Source, write_arrow

KEYS = ("l_orderkey", "l_linenumber")
KINDS = [
    "LIST",
    "SUPPLIER",
    "PARTITIONED",
    "PROJECTABLE",
    "ONE_SHOT",
    "PARQUET",
    "ARROW_FILES",
    "LANCE",
]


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


def source_of(kind, rows, folder):
    write = {
        "PARQUET": lambda path, rows: pq.write_table(rows, path, row_group_size=5000),
        "LANCE": lambda path, rows: lance.write_dataset(rows, path, max_rows_per_file=5000),
    }.get(kind, write_arrow)
    half = len(rows) // 2
    parts = [rows[:half], rows[half:]] if kind == "PARTITIONED" else [rows]
    paths = [folder / f"changes-{number}" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        write(path, part)
    return Source(kind, paths)


@pytest.mark.parametrize("kind", KINDS)
def test_java_upserts_a_table_of_pylance_on_threads_that_end(uri, tmp_path, lineitem, kind):
    before, changes, after = lineitem
    lance.write_dataset(before, uri, max_rows_per_file=70_000)
    source = source_of(kind, changes, tmp_path)

    # The JVM is new, so that the thread which loads the library ends too.
    with Java(own_threads=True) as java:
        table = java.table(uri)
        assert table.call("countRows") == len(before)
        expected = table.dry_run(source, on=KEYS)
        result = table.merge(source, on=KEYS)
        scanned = table.scan()
        table.request("close")
        assert java.request("allocatedBytes") == 0

    for counts in (expected, result):
        assert counts["numInsertedRows"] == len(after) - len(before)
        assert counts["numUpdatedRows"] == len(changes) - counts["numInsertedRows"]
    assert in_order(validated(uri).to_table(), KEYS) == after
    assert in_order(scanned, KEYS) == after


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
