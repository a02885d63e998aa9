"""MERGE, DELETE and UPDATE statements give the rows that DuckDB gives for the same text."""

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import files, validated
from harness.java import JavaError, Source, write_arrow

ADDRESS = pa.struct({"city": pa.string(), "zip code": pa.int64()})
TABLE = pa.table(
    {
        "id": [1, 2, 3, 4, None],
        "part": ["a", None, "b", "b", "c"],
        "v": [10, 20, 30, None, 50],
    }
)
SOURCE = pa.table({"id": [2, 3, 7, None], "part": [None, "x", "y", "c"], "v": [21, 29, 70, 51]})
RENAMED = SOURCE.rename_columns(["order no", "p", "amount"]).append_column("op", [list("UDUU")])
UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
SYNC = f"{UPSERT} WHEN NOT MATCHED BY SOURCE THEN DELETE"


def ordered(rows):
    return rows.sort_by([(name, "ascending") for name in rows.column_names[:3]])


def rows_in(uri):
    return ordered(validated(uri).to_table())


def by_duckdb(uri, statement, source=None):
    sql = duckdb.connect()
    sql.register("old", lance.dataset(uri).to_table())
    sql.register("changes", source or SOURCE)
    sql.sql("CREATE TABLE orders AS FROM old")
    sql.sql(statement)
    return ordered(sql.sql("FROM orders").to_arrow_table())


@pytest.fixture
def orders(java, uri):
    lance.write_dataset(TABLE, uri, max_rows_per_file=3)
    return java.table(uri)


@pytest.mark.parametrize(
    "statement",
    [
        f"MERGE INTO orders AS t USING changes AS s ON t.id = s.id {UPSERT};",
        f"merge into main.orders using changes on changes.id = main.orders.id {SYNC}",
        f"MERGE INTO orders USING changes USING (id, part) {SYNC}",
        f"MERGE INTO orders source USING changes target ON source.id = target.id + 1 {SYNC}",
        f"MERGE INTO orders t USING changes s ON t.id IS NOT DISTINCT FROM s.id {SYNC}",
        "MERGE INTO orders t USING changes s"
        f" ON t.part IS NOT DISTINCT FROM s.part AND (s.id = t.id AND (TRUE)) {SYNC}",
        f"MERGE INTO orders t USING changes s ON t.id = s.id AND s.v > t.v {SYNC}",
        f"MERGE INTO orders t USING changes s ON t.v BETWEEN 1 AND 25 AND t.id = s.id {SYNC}",
        f"MERGE INTO orders t USING changes s ON t.id = s.id AND t.id = s.v - 19 {SYNC}",
        f"MERGE INTO orders t USING changes s ON t.id = s.id AND (s.v = 21 OR t.part = 'q') {SYNC}",
        "-- née\r\nMERGE INTO orders t USING changes s ON t.id /* é */ = s.id\r\n"
        "WHEN MATCHED AND s.v IS DISTINCT FROM 21 AND t.v > 99 OR t.id = 2 THEN DO NOTHING\r\n"
        "WHEN MATCHED THEN UPDATE SET part = 't.id é ''s.v''', -- s.v\r\n"
        "  v = CASE WHEN s.v > t.v THEN s.v ELSE -t.v END\r\n"
        "WHEN NOT MATCHED BY TARGET AND s.id IS NOT NULL THEN INSERT VALUES (s.id, NULL, 0)\r\n"
        "WHEN NOT MATCHED BY SOURCE AND t.id > 1 THEN UPDATE SET v = 0",
    ],
)
def test_a_merge_statement_gives_what_duckdb_gives(orders, uri, statement):
    expected = by_duckdb(uri, statement)

    orders.sql(statement, SOURCE)

    assert rows_in(uri) == expected


@pytest.mark.parametrize("kind", ["LIST", "ONE_SHOT", None])
@pytest.mark.parametrize("on", ['t.id = s."order no"', 'id = "order no" * 1 AND amount < 50'])
def test_the_source_may_have_other_names_and_unread_columns(orders, uri, tmp_path, kind, on):
    source = RENAMED.append_column("unread", [[1.5] * 4])
    statement = f"""MERGE INTO orders t USING changes s ON {on}
        WHEN MATCHED AND op = 'D' THEN DELETE
        WHEN MATCHED THEN UPDATE SET v = amount
        WHEN NOT MATCHED THEN INSERT (v, id) VALUES (s.amount, s."order no")"""
    expected = by_duckdb(uri, statement, source)
    path = write_arrow(tmp_path / "source.arrow", source)
    if kind is None:
        path = lance.write_dataset(source, tmp_path / "source.lance").uri

    orders.sql(statement, Source(kind, [path]))

    assert rows_in(uri) == expected


def test_further_terms_hold_for_a_source_that_does_not_fit_in_memory(java, uri, tmp_path):
    ids = np.arange(60_000)
    text = pa.array(ids).cast(pa.string())
    lance.write_dataset(pa.table({"id": ids // 2, "part": text, "v": ids % 5}), uri)
    source = pa.table({"id": ids[::-1], "part": text, "v": ids % 7})
    statement = f"MERGE INTO orders t USING changes s ON t.id = s.id AND t.v < s.v {SYNC}"
    expected = by_duckdb(uri, statement, source)
    stream = Source("ONE_SHOT", [write_arrow(tmp_path / "source.arrow", source)])

    result = java.table(uri).sql(statement, stream, {"memoryLimit": 1 << 20})

    assert rows_in(uri) == expected
    assert result["bytesSpilled"] > 0


def test_a_row_that_comes_to_meet_on_during_the_merge_is_matched(orders, uri):
    statement = f"MERGE INTO orders t USING changes s ON t.id = s.id AND s.v > t.v {UPSERT}"
    expected = []

    def lower_a_value():
        lance.dataset(uri).update({"v": "0"}, "id = 3")
        expected.append(by_duckdb(uri, statement))

    source = orders._source(SOURCE)
    orders.request(
        "merge", source=source, calls=[], sql=statement, pauseAt="COMMIT", paused=lower_a_value
    )

    assert rows_in(uri) == expected[0]


HEAD = "MERGE INTO t USING s ON t.id = s.id\n"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            f"MERGE INTO t USING (SELECT 1) s ON t.id = s.id {UPSERT}",
            "a subquery at line 1, column 21",
        ),
        (
            f"MERGE INTO t USING read('f') s ON t.id = s.id {UPSERT}",
            "a name for the source at line 1, column 20",
        ),
        (f"WITH s AS (FROM x) {HEAD}{UPSERT}", "WITH at line 1, column 1"),
        (f"MERGE WITH SCHEMA EVOLUTION INTO t USING s ON t.id = s.id {UPSERT}", "evolveSchema"),
        (f"MERGE INTO t USING s ON t.id < s.id {UPSERT}", "ON without a key at line 1, column 25"),
        (f"MERGE INTO t USING s ON t.id = s.id OR t.v = s.v {UPSERT}", "ON without a key"),
        (f"MERGE INTO t USING s ON id = s.id {UPSERT}", "'id' is ambiguous"),
        (f"MERGE INTO t USING s ON t.id = s.di {UPSERT}", "did you mean 'id'"),
        (f"MERGE INTO t USING t ON t.id = t.id {UPSERT}", "give it an alias"),
        (f"{HEAD}{UPSERT} RETURNING *", "RETURNING at line 2, column 63"),
        (f"{HEAD}{UPSERT}; DROP TABLE t", "a second statement at line 2, column 64"),
        (f"{HEAD}WHEN MATCHED THEN UPDATE", "UPDATE by position at line 2, column 19"),
        (f"{HEAD}WHEN MATCHED THEN INSERT *", "this INSERT at line 2, column 19"),
        (f"{HEAD}WHEN MATCHED THEN UPDATE SET v = DEFAULT", "DEFAULT at line 2, column 34"),
        (f"{HEAD}WHEN MATCHED THEN UPDATE SET v = sum(s.v)", "clause at line 2, column 1.*sum"),
        (f"{HEAD}WHEN MATCHED THEN UPDATE SET v = $x", r"\$x has no value"),
        (f"{HEAD}WHEN NOT MATCHED THEN INSERT (id) VALUES (1, 2)", "2 values for 1 columns"),
        (f"{HEAD}WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE", "column 26 can never act"),
        (f"{HEAD}WHEN MATCHED DELETE", "Expected: THEN, found: DELETE at Line: 2, Column: 14"),
        ("UPDATE t SET v = 1", "Expected: MERGE"),
        ("", "Expected: MERGE"),
        (f"{HEAD}{'AND (' * 101}", "100 brackets"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_and_place(orders, uri, statement, message):
    before = files(uri)

    with pytest.raises(JavaError, match=message) as refusal:
        orders.sql(statement, SOURCE)

    assert refusal.value.kind == "InvalidInputException"
    assert files(uri) == before


def test_insert_all_does_not_leave_a_renamed_key_null(orders):
    statement = f'MERGE INTO t USING s ON t.id = s."order no" {UPSERT}'

    with pytest.raises(JavaError, match="would leave the key 'id' NULL"):
        orders.sql(statement, RENAMED)


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_a_child_of_a_struct_is_set_and_its_siblings_stay(java, uri, mode):
    homes = [{"city": "Oslo", "zip code": 150}, None, {"city": "Rome", "zip code": 118}]
    lance.write_dataset(pa.table({"id": [1, 2, 3], "home": pa.array(homes, ADDRESS)}), uri)
    table, how = java.table(uri), {"writeMode": mode}
    statement = """MERGE INTO people p USING moves m ON p.id = m.id
        WHEN MATCHED THEN UPDATE SET p.home.city = m.city
        WHEN NOT MATCHED THEN INSERT (id, home."zip code", home.city) VALUES (m.id, 0, m.city)"""

    table.sql(statement, pa.table({"id": [1, 2, 4], "city": ["Bern", "Riga", "Graz"]}), how)
    table.update({'home."zip code"': 'home."zip code" + 1'}, "home.city IN ('Bern', 'Rome')", how)

    assert validated(uri).to_table().sort_by("id")["home"].to_pylist() == [
        {"city": "Bern", "zip code": 151},
        {"city": "Riga", "zip code": None},
        {"city": "Rome", "zip code": 119},
        {"city": "Graz", "zip code": 0},
    ]
    with pytest.raises(JavaError, match="twice"):
        table.update({"home": "NULL", "home.city": "'x'"}, "TRUE")


@pytest.mark.parametrize(
    ("values", "predicate", "message"),
    [
        ({"home": "struct('Oslo', 1)"}, "TRUE", "'home' has no child 'c0'"),
        ({"home": "named_struct('cty', 'Oslo')"}, "TRUE", "did you mean 'city'"),
        ({"home.city": "'$p'"}, "TRUE", "without quotes"),
        ({"id": "0"}, "day > 2025-01-15", "cannot be compared with a number"),
        ({"id": "0"}, "day BETWEEN 0 AND 20250115", "cannot be compared with a number"),
    ],
)
def test_slips_that_would_spoil_rows_are_refused(java, uri, values, predicate, message):
    columns = {"id": [1], "home": pa.nulls(1, ADDRESS), "day": pa.array([20_000], pa.date32())}
    lance.write_dataset(pa.table(columns), uri)

    with pytest.raises(JavaError, match=message):
        java.table(uri).update(values, predicate, {"parameter": ["p", "x"]})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("CAST(7 / 2.0 AS TEXT)", "3.5"),
        ("'a' || NULL", None),
        ("to_char(DATE '2025-01-15', '%Y-%m-%d')", "2025-01-15"),
        ("regexp_replace('a-b-c', '-', '', 'g')", "abc"),
        ("right('hello', 2)", "lo"),
        ("trim(BOTH 'x' FROM 'xax')", "a"),
        ("string_to_array('a,b', ',')[2]", "b"),
    ],
)
def test_the_spellings_that_the_manual_gives_for_sparks(orders, uri, expression, expected):
    orders.update({"part": expression}, "id = 1")

    assert rows_in(uri)["part"][0].as_py() == expected


@pytest.mark.parametrize("predicate", ["v > 15", "part IS NULL OR id = 4", "TRUE", "1 = 2", "NULL"])
def test_delete_and_update_give_what_duckdb_gives(orders, uri, predicate):
    expected = by_duckdb(uri, f"UPDATE orders SET v = id, id = v WHERE {predicate}")
    orders.update({"v": "id", "id": "v"}, predicate)
    assert rows_in(uri) == expected

    before, expected = len(expected), by_duckdb(uri, f"DELETE FROM orders WHERE {predicate}")
    assert orders.delete(predicate, dry_run=True)["numDeletedRows"] == before - len(expected)
    assert len(rows_in(uri)) == before
    orders.delete(predicate)
    assert rows_in(uri) == expected


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda table: table.insert(pa.table({"id": [8, 9], "part": ["b", "z"], "v": [1, 1]})),
        lambda table: table.update({"part": "'b'"}, "id = 1"),
        lambda table: table.update({"part": "'z'"}, "id = 3"),
        lambda table: table.update({"v": "v + 100"}, "id = 3"),
        lambda table: table.delete("id = 3"),
        lambda table: table.optimize.compact_files(),
    ],
)
@pytest.mark.parametrize("statement", ["DELETE FROM orders", "UPDATE orders SET v = v + 1"])
def test_a_statement_acts_after_a_writer_that_came_first(orders, uri, meanwhile, statement):
    expected = []

    def other_writer():
        meanwhile(lance.dataset(uri))
        expected.append(by_duckdb(uri, f"{statement} WHERE part = 'b'"))

    if statement.startswith("DELETE"):
        orders.delete("part = 'b'", before_commit=other_writer)
    else:
        orders.update({"v": "v + 1"}, "part = 'b'", before_commit=other_writer)

    assert rows_in(uri) == expected[0]


def test_an_index_keeps_a_statement_from_the_files_without_its_rows(java, uri):
    ids = np.arange(300_000)
    table = lance.write_dataset(pa.table({"id": ids, "v": ids}), uri, max_rows_per_file=100_000)
    table.create_scalar_index("id", "BTREE")
    other = uri / "data" / table.get_fragment(1).data_files()[0].path
    content = other.read_bytes()
    other.write_bytes(bytes(len(content)))
    bound = {"parameter": ["ids", [5, 99_999, 250_000, -1]]}

    assert java.table(uri).update({"v": "-1"}, "id IN ($ids)", bound)["numUpdatedRows"] == 3
    assert java.table(uri).delete("id BETWEEN 10 AND 19")["numDeletedRows"] == 10

    other.write_bytes(content)
    assert validated(uri).count_rows("v = -1") == 3
    assert validated(uri).count_rows() == len(ids) - 10
