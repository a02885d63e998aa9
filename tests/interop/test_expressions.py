"""One dialect: a condition picks the same rows in a scan, through an index and in a merge."""

import datetime as dt
from decimal import Decimal

import duckdb
import lance
import pyarrow as pa
import pytest
from harness.java import JavaError

ZONES = {"ny": "America/New_York", "tokyo": "+09:00", "utc": "UTC", "naive": None}
TIMES = [
    dt.datetime(1, 1, 1),
    dt.datetime(2024, 12, 31, 23),
    dt.datetime(2025, 1, 1),
    dt.datetime(2025, 1, 1, 1),
    dt.datetime(9999, 12, 31),
    None,
]
NEAR = [None, *TIMES[1:4], dt.datetime(2025, 3, 9, 2, 30), None]


def times(values, unit, zone):
    return pa.array(values, pa.timestamp(unit)).cast(pa.timestamp(unit, zone))


NEW_YORK = times(TIMES, "us", ZONES["ny"])
ROWS = pa.table(
    {
        "id": range(6),
        "n": pa.array([0, 1, 2, -3, None, 100], pa.int32()),
        "f": pa.array([0.1, -0.0, 0.0, 0.5, None, 0.25], pa.float32()),
        "price": pa.array(map(Decimal, ["1.25", "0", "-1", "2.5", "3", "4"]), pa.decimal128(9, 2)),
        "userName": ["x", "bob", "Flag", None, "a b", "X"],
        "user": ["u", None, "v", "u", "w", "u"],
        "interval": [1, 2, 3, 4, 5, 6],
        "flag": [True, False, None, True, False, True],
        "color": pa.array(["r", "g", None, "r", "b", "g"]).dictionary_encode(),
        "tags": [["a"], ["a", "b"], [], None, ["c"], ["b"]],
        "raw": pa.array([b"ab", b"cd", None, b"ab", b"ef", b"gh"], pa.binary(2)),
        "doc": pa.array(['{"a":1}', '{"a":2,"b":"x"}', "{}", None, '{"b":[1]}', "3"], pa.json_()),
        **{name: times(TIMES, "us", zone) for name, zone in ZONES.items()},
        "secs": times(TIMES, "s", ZONES["ny"]),
        "nanos": times(NEAR, "ns", ZONES["ny"]),
        "day": pa.array([time and time.date() for time in TIMES]),
        "source": pa.StructArray.from_arrays([NEW_YORK, pa.array(range(6))], ["at", "end"]),
        "visits": pa.ListArray.from_arrays(range(7), NEW_YORK),
    }
)
INDEXED = ["n", "f", "price", "userName", *ZONES, "secs", "nanos", "day", "source.at"]
NO_ROWS = ROWS.select(["id"]).slice(0, 0)


@pytest.fixture(scope="module")
def tables(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("expressions")
    lance.write_dataset(ROWS, folder / "plain")
    indexed = lance.write_dataset(ROWS, folder / "indexed")
    for column in INDEXED:
        indexed.create_scalar_index(column, "BTREE")
    indexed.create_scalar_index("tags", "LABEL_LIST")
    return java.table(folder / "plain"), java.table(folder / "indexed")


@pytest.fixture(scope="module")
def oracle():
    """DuckDB, on the same instants without their zones."""
    rows = ROWS.drop_columns(["doc"])
    naive = NEW_YORK.cast(pa.timestamp("us"))
    for at, field in enumerate(rows.schema):
        if pa.types.is_timestamp(field.type):
            rows = rows.set_column(at, field.name, rows[at].cast(pa.timestamp("us")))
    rows = rows.drop_columns(["source", "visits"])
    rows = rows.append_column("visits", pa.ListArray.from_arrays(range(7), naive))
    rows = rows.append_column(
        "source", pa.StructArray.from_arrays([naive, pa.array(range(6))], ["at", "end"])
    )
    with duckdb.connect() as database:
        database.register("t", rows)
        database.execute("CREATE TABLE rows AS FROM t")
        yield lambda sql: [
            row[0]
            for row in database.sql(f"SELECT id FROM rows WHERE {sql} ORDER BY id").fetchall()
        ]


def scanned(table, sql):
    return sorted(table.scan({"filter": sql}, {"columns": ["id"]})["id"].to_pylist())


def deleted(table, sql):
    """The rows that a merge deletes, which are then put back."""
    before = lance.dataset(table.uri)
    table.merge(NO_ROWS, [{"whenNotMatchedBySourceDelete": sql}])
    left = lance.dataset(table.uri).to_table(["id"])["id"].to_pylist()
    if len(left) < len(ROWS):
        before.restore()
    return [row for row in range(len(ROWS)) if row not in left]


def assert_picks(tables, sql, expected):
    plain, indexed = tables
    found = scanned(plain, sql), scanned(indexed, sql)
    assert (*found, deleted(plain, sql.replace("source.", "target.source."))) == (expected,) * 3, (
        sql
    )


@pytest.mark.parametrize(
    "sql",
    [
        "\"userName\" = 'x'",
        "\"USERNAME\" = 'x' OR USERNAME = 'bob'",
        '"userName" <> "user"',
        "source.end > 3",
        "CASE WHEN n > 1 THEN flag ELSE id = 0 END",
        "CASE n WHEN 1 THEN 'a' WHEN 2 THEN 'b' END = 'b'",
        "CASE WHEN n = 0 THEN 0 ELSE 100 % n END = 1",
        "n <> 0 AND 100 % n = 0",
        "n = 0 OR 100 % n = 1",
        "NOT (n > 0 AND flag)",
        'NOT (n > 0 OR length("userName") = 1)',
        "coalesce(n, id) = 4",
        "nullif(n, 1) IS NULL",
        "n NOT IN (1, NULL)",
        "n IN (1, 2.5, 5000000000)",
        "n < 1.5",
        "n NOT BETWEEN 0 AND id",
        "n = ANY([1, 2, id])",
        "id > ALL([n, 1]) AND n IS NOT NULL",
        "f = 0.1",
        "f = 0",
        "f + 0 >= 0",
        "price > 1.249 AND price <= 2.5",
        "color = 'r' OR upper(color) = 'B'",
        "color IN ('g', 'b')",
        "\"userName\" ILIKE 'x%' OR \"userName\" LIKE '_ b'",
        "array_has(tags, 'a') AND id > 0",
        "tags[1] = 'a'",
        "substring(\"userName\" FROM 2 FOR 1) || 'k' = 'ok'",
        "flag IS NOT TRUE",
        "flag",
        "NULL",
        "1 = 1",
        "ny < tokyo OR secs = nanos",
        "day = utc",
        "ny > nanos OR ny IS NULL",
        "array_has(visits, TIMESTAMP '2025-01-01 01:00:00')",
        "visits[1] < TIMESTAMP '2025-01-01 00:00:00'",
        "day > TIMESTAMP '2024-12-31 12:00:00'",
        "day = DATE '9999-12-31'",
    ],
)
def test_condition_agrees_with_duckdb(tables, oracle, sql):
    assert_picks(tables, sql, oracle(sql))


@pytest.mark.parametrize(
    "sql",
    [
        "{} < TIMESTAMP '2025-01-01T00:00:00Z'",
        "{} <= TIMESTAMP '2025-01-01 00:00:00+00:00'",
        "TIMESTAMP '2025-01-01 01:00:00' > {}",
        "{} = '2025-03-09 02:30:00' OR {} = '2025-01-01'",
        "{} >= TIMESTAMP '2025-01-01 00:00:00.5'",
        "{} <> TIMESTAMP '2025-01-01 00:00:00.5'",
        "{} = DATE '2025-01-01'",
        "{} < DATE '9999-12-31' AND {} > TIMESTAMP '0001-01-01 00:00:00'",
        "{} IN (TIMESTAMP '9999-12-31 00:00:00', DATE '0001-01-01', '2025-01-01 01:00:00')",
        "{} BETWEEN CAST('2024-12-31 23:00:00.5' AS TIMESTAMP) AND DATE '9999-12-31'",
        "{} > TIMESTAMP '2025-01-01 00:00:00' + INTERVAL '30 minutes'",
        "CASE {} WHEN TIMESTAMP '2025-01-01 00:00:00' THEN TRUE END",
        "coalesce({}, DATE '2025-01-01') = TIMESTAMP '2025-01-01 00:00:00'",
        "CAST({} AS TIMESTAMP) > TIMESTAMP '2025-01-01 00:00:00'",
    ],
)
def test_times_are_utc_against_any_zone_and_unit(tables, oracle, sql):
    for column in [*ZONES, "secs", "nanos", "source.at"]:
        condition = sql.replace("{}", column)
        assert_picks(tables, condition, oracle(condition))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("ny < from_unixtime(1735689600)", [0, 1]),
        ("ny = TIMESTAMP '2025-01-01T09:00:00+09:00'", [2]),
        ("ny = TIMESTAMP '2024-12-31 20:00:00' AT TIME ZONE 'America/New_York'", [3]),
        ("extract(hour FROM nanos AT TIME ZONE 'UTC') = 1", [3]),
        ("extract(hour FROM coalesce(nanos, now())) = 20 AND nanos IS NOT NULL", [3]),
        ("coalesce(ny, TIMESTAMP '9999-12-31 00:00:00') > now() + INTERVAL '900 years'", [4, 5]),
        ("ny > TIMESTAMP '2025-01-01 00:00:00.000000001'", [3, 4]),
        ("ny = to_timestamp(253402214400) OR ny = to_timestamp('0001-01-01')", [0, 4]),
        ("target.source = {'end': 4, 'at': DATE '9999-12-31'}", [4]),
        ("regexp_match('b', 'b') AND NOT array_has([], n)", [*range(6)]),
        ("user = 'u' AND interval > 1", [3, 5]),
        ("target.user = 'v' OR target.interval = 1", [0, 2]),
        ("doc LIKE '%\"b\"%'", [1, 4]),
        (
            "json_get_int(CAST(id AS STRING), 'a') IS NULL AND json_exists('{\"a\":1}', '$.a')",
            [*range(6)],
        ),
    ],
)
def test_condition_without_an_oracle(tables, sql, expected):
    assert_picks(tables, sql, expected)


@pytest.mark.parametrize(
    "sql",
    [
        "`userName` == 'x'",
        "json_exists(doc, '$.a')",
        "json_get_int(doc, 'a') = 2 OR id + 1 = 1",
        "json_exists(doc, '$.b') AND json_extract(doc, '$.a') = '2'",
        "json_array_length(json_get(doc, 'b'), '$') = 1",
        "doc = jsonb '{\"a\": 1}'",
        "doc IS NULL",
        "is_valid(n) AND ~flag",
        "regexp_match(`userName`, '^b') OR id = 0",
        "contains_tokens(`userName`, 'b')",
        "array_has_any(tags, ['b', 'c'])",
        "raw = X'6162'",
        "CAST(`userName` AS BINARY) = X'78'",
        "naive > CAST('2025-01-01' AS DATETIME(3))",
        "date_part('hour', nanos) = 20",
        "CAST(tokyo AS DATE) = DATE '2025-01-01'",
        "CAST(date_trunc('day', nanos) AS STRING) = '2024-12-31T00:00:00-05:00'",
        "f IN (0.1, 0)",
        "n << 1 = 4",
    ],
)
def test_lances_own_syntax_works_everywhere(tables, sql):
    expected = lance.dataset(tables[0].uri).to_table(["id"], sql)["id"].to_pylist()
    assert expected
    assert_picks(tables, sql, expected)


@pytest.mark.parametrize(
    "sql",
    [
        'userName = "bob"',
        'userName IN ("x", "Flag")',
        'userName LIKE "b%" OR array_has(tags, "c")',
        'day = DATE "2025-01-01"',
        "f > 1 / 4",
        "naive = CAST(1735689600000000 AS TIMESTAMP)",
        "_rowid = 2",
        "_rowaddr % 2 = 1 AND _row_created_at_version >= 0",
    ],
)
def test_filter_keeps_lances_habits(tables, sql):
    expected = lance.dataset(tables[0].uri).to_table(["id"], sql)["id"].to_pylist()
    assert expected
    assert [scanned(table, sql) for table in tables] == [expected] * 2


def test_misspelled_quoted_name_is_refused(tables):
    message = "InvalidInputException.*did you mean 'userName'"
    with pytest.raises(JavaError, match=message):
        scanned(tables[0], "id > 0 AND \"usrName\" = 'x'")
    with pytest.raises(JavaError, match=message):
        deleted(tables[0], 'user <> "usrName"')


@pytest.mark.parametrize(
    ("column", "index", "sql"),
    [
        ("n", "BTREE", "n IN (1, 2) AND CASE WHEN id > 0 THEN TRUE END"),
        ("f", "BTREE", "f > 0.1"),
        ("price", "BTREE", "price = 1.25"),
        ("userName", "BTREE", "\"userName\" LIKE 'b%'"),
        ("userName", "NGRAM", "contains(\"userName\", 'bob')"),
        ("user", "BITMAP", "NOT ('u' = user OR user IS NULL)"),
        ("secs", "BTREE", "secs < now()"),
        ("source.at", "BTREE", "source.at BETWEEN '2025-01-01' AND DATE '9999-12-31'"),
        ("tags", "LABEL_LIST", "array_has(tags, 'a')"),
        ("tags", "LABEL_LIST", "array_has_all(tags, ['a', 'b'])"),
    ],
)
def test_filter_reads_the_index(java, uri, column, index, sql):
    lance.write_dataset(ROWS, uri).create_scalar_index(column, index)
    for file in uri.glob("_indices/*/*"):
        file.unlink()
    assert scanned(java.table(uri), "id = 1") == [1]
    with pytest.raises(JavaError, match="_indices"):
        scanned(java.table(uri), sql)
