"""A value arrives with all its digits, or is refused."""

import json
import math
import random
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.checks import stored
from harness.java import JavaError, Source
from harness.sources import assert_refused

NANOS = [1_700_000_000_123_456_000, 1_700_000_000_123_456_789, -1]
FAR = [datetime(1, 1, 1), datetime(2024, 2, 29, 1, 2, 3, 456789), datetime(9999, 12, 31)]


def in_struct(values):
    return pa.StructArray.from_arrays([pa.array(range(len(values))), values], ["n", "a.b"])


def in_list(values):
    return pa.ListArray.from_arrays(range(len(values) + 1), values)


SHAPES = {
    "plain": lambda values: values,
    "struct": in_struct,
    "list": in_list,
    "large list": lambda values: pa.LargeListArray.from_arrays(range(len(values) + 1), values),
    "map": lambda values: pa.MapArray.from_arrays(
        range(len(values) + 1), pa.array(["k"] * len(values)), values
    ),
    "deep": lambda values: in_struct(in_list(in_struct(values))),
}
every_shape = pytest.mark.parametrize("shape", SHAPES)


def rows_of(values, shape="plain"):
    return pa.table({"id": range(len(values)), "x": SHAPES[shape](values)})


def int96(path, rows, **options):
    options = {"store_schema": False, "row_group_size": 1, **options}
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, **options)
    return Source("PARQUET", [path])


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("store_schema", [False, True])
def test_an_int96_key_with_nanoseconds_finds_its_row(java, uri, tmp_path, zone, store_schema):
    keys = pa.array(NANOS, pa.timestamp("ns", zone))
    lance.write_dataset(pa.table({"id": keys, "v": [0, 0, 0]}), uri)
    rows = pa.table({"id": keys, "v": [1, 2, 3]})

    java.table(uri).merge(int96(tmp_path / "a", rows, store_schema=store_schema))

    assert stored(uri) == rows.sort_by("id")


@every_shape
@pytest.mark.parametrize(("values", "unit"), [(NANOS, "ns"), (FAR, "us")])
@pytest.mark.parametrize("dictionary", [False, True])
def test_int96_keeps_digits_and_years(java, uri, tmp_path, shape, values, unit, dictionary):
    rows = rows_of(pa.array([*values, None], pa.timestamp(unit)), shape)
    first = int96(tmp_path / "a", rows[:1], use_dictionary=dictionary)
    rest = int96(tmp_path / "b", rows[1:], use_dictionary=dictionary)

    java.table(uri).create(rows.schema).insert(Source("PARQUET", [*first.paths, *rest.paths]))

    assert stored(uri) == rows


@every_shape
@pytest.mark.parametrize(("values", "given", "wanted"), [(NANOS, "ns", "us"), (FAR, "us", "ns")])
def test_int96_that_does_not_fit_is_refused(java, uri, tmp_path, shape, values, given, wanted):
    table = java.table(uri).create(rows_of(pa.array([0], pa.timestamp(wanted)), shape).schema)
    source = int96(tmp_path / "a", rows_of(pa.array(values, pa.timestamp(given)), shape))

    assert_refused(table, source, "InvalidInputException", ["column 'x", "unchanged"])


def test_int96_with_both_nanoseconds_and_far_years_is_refused(java, uri, tmp_path):
    fine = rows_of(pa.array(NANOS, pa.timestamp("ns")))
    int96(tmp_path / "a", fine)
    int96(tmp_path / "b", rows_of(pa.array(FAR)).set_column(0, "id", [[3, 4, 5]]))
    source = Source("PARQUET", [tmp_path / "a", tmp_path / "b"])

    table = java.table(uri).create(fine.schema)
    assert_refused(table, source, "InvalidInputException", [str(tmp_path / "b"), "'x'", "2262"])


def test_nanoseconds_in_a_file_that_claims_to_be_sparks_are_refused(java, uri, tmp_path):
    rows = rows_of(pa.array(NANOS, pa.timestamp("ns")))
    with pq.ParquetWriter(tmp_path / "a", rows.schema, flavor="spark") as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"org.apache.spark.version": "4.0.0"})

    table, source = java.table(uri).create(rows.schema), Source("PARQUET", [tmp_path / "a"])
    assert_refused(table, source, "InvalidInputException", ["'x'", "digits"])


@every_shape
def test_a_column_that_is_added_from_int96_is_a_plain_timestamp(java, uri, tmp_path, shape):
    rows = rows_of(pa.array(NANOS, pa.timestamp("ns", "UTC")), shape)
    table = java.table(uri).create(pa.schema({"id": pa.int64()}))

    table.insert(int96(tmp_path / "a", rows), [{"evolveSchema": True}])

    assert stored(uri)["x"].to_pylist() == rows["x"].to_pylist()
    assert b"lance-merge" not in lance.dataset(uri).schema.serialize().to_pybytes()


@pytest.mark.parametrize(("column", "path"), [("wait", "wait"), ("{'a': wait}", "wait.a")])
def test_an_interval_keeps_its_months(java, uri, tmp_path, column, path):
    spans = """(VALUES (0, INTERVAL '2 months 3 days'), (1, INTERVAL '1 year 4.005 seconds'),
        (2, INTERVAL '700 hours'), (3, NULL)) AS spans(id, wait)"""
    duckdb.sql(f"SELECT id, {column} AS wait FROM {spans}").write_parquet(str(tmp_path / "a"))
    lance.write_dataset(rows_of(pa.array([datetime(2024, 12, 31)] * 4)), uri)

    update = {"whenMatchedUpdate": {"x": f"target.x + source.{path}"}}
    java.table(uri).merge(Source("PARQUET", [tmp_path / "a"]), [update])

    expected = duckdb.sql(f"SELECT TIMESTAMP '2024-12-31' + wait FROM {spans} ORDER BY id")
    assert stored(uri)["x"].to_pylist() == [at for (at,) in expected.fetchall()]


def json_table(java, uri, shape="plain"):
    lance.write_dataset(rows_of(pa.array(["1"], pa.json_()), shape)[:0], uri)
    return java.table(uri)


@pytest.mark.parametrize(
    "text",
    [
        "1234567890123456.789",
        "1234567890123456.75",
        "1234567890123456.7",
        "9007199254740993.0",
        "0.10000000000000002001",
        "0.30000000000000003",
        "18446744073709551616",
        "-9223372036854775809",
        "12345678901234567000000",
        "1e309",
        "-1E+99999999999",
        "1e-400",
        "1.23456e-322",
        '{"a": ["\\\\", {"b": 3.141592653589793238}]}',
        "['\"', 1e309]",
        "[\\n1234567890123456789012]",
        "0x10000000000000001",
        '{"a": 1, "a": 2}',
        '{"a": 1, "\\u0061": 2}',
        pytest.param("['\"'," + "[" * 200_000, id="deep behind a quote"),
    ],
)
def test_json_that_would_change_is_refused(java, uri, text):
    source = rows_of(pa.array(["1", text]))

    assert_refused(json_table(java, uri), source, "InvalidInputException", ["'x'", "JSON"])


@pytest.mark.parametrize("shape", ["struct", "list", "map", "deep"])
def test_nested_json_is_checked_too(java, uri, shape):
    table = json_table(java, uri, shape)
    lossy = rows_of(pa.array(["[1234567890123456.789]"]), shape)

    assert_refused(table, lossy, "InvalidInputException", ["1234567890123456.789"])

    table.insert(rows_of(pa.array(["[0.25]"]), shape))
    assert "'[0.25]'" in str(stored(uri)["x"].to_pylist())


def test_json_that_is_computed_or_added_is_checked_too(java, uri):
    table = json_table(java, uri)
    lossy = rows_of(pa.array(["1e999"], pa.json_())).rename_columns(["id", "y"])

    with pytest.raises(JavaError, match=r"InvalidInputException.*1e999"):
        table.insert(lossy, [{"evolveSchema": True}])
    with pytest.raises(JavaError, match=r"InvalidInputException.*1e999"):
        table.merge(lossy, [{"whenNotMatchedInsert": {"x": "trim(source.y)"}}])


def test_json_numbers_that_fit_keep_their_value(java, uri):
    texts = [
        "18446744073709551615",
        "-9223372036854775808",
        "100000000000000000000000",
        "18446744073709552000",
        "1.500000000000000000000000",
        "0.000000000000000000000000125",
        "0e-999",
        "5e-324",
        "1.7976931348623157e308",
        '{"1234567890123456.789": "\\"1e999", "e": [true, false, null, -0.5E+3]}',
    ]

    json_table(java, uri).insert(rows_of(pa.array(texts)))

    def exact(text):
        return json.loads(text, parse_float=Decimal)

    assert list(map(exact, stored(uri)["x"].to_pylist())) == list(map(exact, texts))


def test_doubles_pass_in_their_shortest_form_and_with_17_digits(java, uri):
    dice = random.Random(1)
    doubles = [struct.unpack("d", dice.randbytes(8))[0] for _ in range(5000)]
    doubles += [dice.uniform(-1, 1) * 10 ** dice.randint(-18, 18) for _ in range(20_000)]
    doubles = [*filter(math.isfinite, doubles), *(2.0**n for n in range(-1074, 1024))]
    texts = [f"[{value!r}, {value:.17g}, {value:.16e}]" for value in doubles]

    json_table(java, uri).insert(rows_of(pa.array(texts)))

    found = [json.loads(text, parse_int=float) for text in stored(uri)["x"].to_pylist()]
    assert found == [[value] * 3 for value in doubles]


@pytest.mark.parametrize("kind", [pa.decimal128(38, 18), pa.decimal256(60, 30)])
def test_floats_and_wide_decimals_make_up_no_digits(java, tmp_path, kind):
    dice = random.Random(2)
    doubles = [1234.56, -0.1, 0.0, 1e-9, *(dice.uniform(-1e6, 1e6) for _ in range(500))]
    decimals = [Decimal(repr(value)) for value in doubles] + [Decimal(2**63), None]
    floats, exact = rows_of(pa.array([*doubles, 2.0**63, None])), rows_of(pa.array(decimals, kind))

    for name, source, wanted in (("a", floats, exact), ("b", exact, floats)):
        java.table(tmp_path / name).create(wanted.schema).insert(source)
        assert stored(tmp_path / name) == wanted


@pytest.mark.parametrize(
    ("value", "given", "wanted"),
    [
        (Decimal("0.100000000000000016"), pa.decimal128(38, 18), pa.float64()),
        (Decimal(2**53 + 1), pa.decimal128(38, 0), pa.float64()),
        (Decimal("2049"), pa.decimal128(9, 0), pa.float16()),
        (1.2345678901234567e-5, pa.float64(), pa.decimal128(38, 18)),
        (1e300, pa.float64(), pa.decimal256(76, 2)),
        (math.inf, pa.float64(), pa.decimal128(38, 2)),
        (2**63 - 1, pa.int64(), pa.float64()),
        (2**64 - 1, pa.uint64(), pa.float32()),
    ],
)
def test_a_number_that_would_change_is_refused(java, uri, value, given, wanted):
    table = java.table(uri).create(pa.schema({"id": pa.int64(), "x": wanted}))

    assert_refused(table, rows_of(pa.array([value], given)), "InvalidInputException", ["'x'"])


@pytest.mark.parametrize(
    ("kind", "fits", "value", "too_precise"),
    [
        (
            pa.timestamp("ms", "America/New_York"),
            "2025-01-01 10:00:00.120000",
            datetime(2025, 1, 1, 10, 0, 0, 120_000, UTC),
            "2025-01-01 10:00:00.1201",
        ),
        (pa.time32("s"), "10:00:01.0", time(10, 0, 1), "10:00:01.5"),
        (pa.date32(), "2025-01-01T00:00:00Z", date(2025, 1, 1), "2025-01-01 10:00:00"),
    ],
)
def test_text_that_spells_a_time_loses_nothing(java, uri, kind, fits, value, too_precise):
    table = java.table(uri).create(pa.schema({"id": pa.int64(), "x": kind}))
    insert = [{"whenNotMatchedInsert": {"x": "trim(source.text)"}}]

    with pytest.raises(JavaError, match=f"InvalidInputException.*{too_precise}"):
        table.merge(pa.table({"id": [1], "text": [too_precise]}), insert)
    table.merge(pa.table({"id": [1], "text": [fits]}), insert)

    assert stored(uri)["x"].to_pylist() == [value]
