"""createIndex builds what pylance can use, and what later merges choose by its worth."""

import shutil
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import in_order, stored, validated
from harness.java import UPSERT, Java, JavaError
from lance.indices import IndexConfig

ROWS = 400_000


def indices(uri):
    return sorted((i.field_names[0], i.index_type) for i in validated(uri).describe_indices())


def numbered(ids, value=0):
    return pa.table({"id": ids, "v": np.full(len(ids), value)})


@pytest.fixture(scope="module")
def always_indexed():
    with Java(["-Dlancemerge.tuning.index=true"]) as java:
        yield java


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("key", [int, "{:032x}".format])
def test_a_new_handle_reads_only_the_rows_of_its_keys(java, uri, key, stable):
    ids = [key(i * 7919 % ROWS) for i in range(ROWS)]
    lance.write_dataset(numbered(ids), uri, max_rows_per_file=90_000, enable_stable_row_ids=stable)
    table = java.table(uri)
    table.call({"createIndex": ["id"]})
    table.request("close")
    changed = [*ids[::40_000], key(ROWS)]

    result = table.merge(numbered(changed, 1))

    assert (result["numUpdatedRows"], result["numTargetRowsScanned"]) == (10, 10)
    dataset = validated(uri)
    assert sorted(dataset.to_table(filter="v = 1")["id"].to_pylist()) == sorted(changed)
    scanner = dataset.scanner(filter=f"id = {ids[5]!r}")
    assert "ScalarIndexQuery" in scanner.explain_plan()
    assert scanner.to_table() == numbered([ids[5]])


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False]),
        pa.array([1, 2], pa.int8()),
        pa.array([1, 2**64 - 1], pa.uint64()),
        pa.array(["", "it's"], pa.large_string()),
        pa.array([b"", b"\0"]),
        pa.array([b"0" * 16, b"1" * 16], pa.binary(16)),
        pa.array([Decimal("0.01"), Decimal(-1)], pa.decimal128(12, 2)),
        pa.array([Decimal("0.01"), Decimal(-1)], pa.decimal256(50, 2)),
        pa.array([date(1969, 1, 1), date(2024, 1, 1)]),
        pa.array([time(1), time(2)]),
        pa.array([timedelta(1), timedelta(-2)]),
        pa.array([datetime(1970, 1, 1), datetime(2024, 1, 1)], pa.timestamp("ns", "Asia/Tokyo")),
    ],
    ids=lambda values: str(values.type),
)
def test_each_type_of_key_is_found_through_its_index(always_indexed, uri, values):
    ids = pa.concat_arrays([values, pa.nulls(1, values.type)])
    lance.write_dataset(numbered(ids), uri)
    table = always_indexed.table(uri)
    table.call({"createIndex": ["id"]})

    result = table.merge(numbered(ids[1:], 1), [*UPSERT, {"nullKeysMatch": True}])

    assert result["numTargetRowsScanned"] == 2
    assert validated(uri).to_table() == pa.table({"id": ids, "v": [0, 1, 1]})


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("builder", ["ours", "pylance"])
def test_lookups_find_every_row_across_pages_segments_and_remaps(
    always_indexed, uri, builder, stable
):
    random = np.random.default_rng(5)

    def rows(start, count):
        # Values of one row, values that fill several pages, and several pages of NULL.
        values = random.integers(-50_000, 50_000, count)
        values = np.where(random.random(count) < 0.3, values % 2 * 1000, values)
        ids = pa.array(values, mask=random.random(count) < 0.15)
        return pa.table({"id": ids, "row": np.arange(start, start + count), "v": [0] * count})

    dataset = lance.write_dataset(
        rows(0, 60_000), uri, max_rows_per_file=7000, enable_stable_row_ids=stable
    )
    table = always_indexed.table(uri)
    if builder == "ours":
        table.call({"createIndex": ["id"]})
    else:
        dataset.create_scalar_index("id", "BTREE")

    def append_segment(dataset):
        dataset.insert(rows(60_000, 9000))
        dataset.optimize.optimize_indices(num_indices_to_merge=0)

    def compact(dataset):
        dataset.delete("row % 3 = 0")
        dataset.optimize.optimize_indices()
        dataset.optimize.compact_files()

    for step, change in enumerate([lambda _: None, append_segment, compact], 1):
        change(lance.dataset(uri))
        keys = list(
            {None, 0, 1000, -(10**9), 10**9, *random.integers(-50_000, 50_000, 300).tolist()}
        )
        wanted = set(keys)
        before = lance.dataset(uri).to_table().to_pylist()

        result = table.merge(
            numbered(keys, step), ["whenMatchedUpdateAll", {"nullKeysMatch": True}]
        )

        found = validated(uri).to_table(filter=f"v = {step}")["row"].to_pylist()
        assert sorted(found) == sorted(row["row"] for row in before if row["id"] in wanted)
        assert result["numTargetRowsScanned"] < len(before)


def test_an_index_is_built_and_extended_where_the_sort_of_lance_fails(uri, monkeypatch):
    ids = [f"{i * 7919 % ROWS:032x}" for i in range(ROWS)]
    lance.write_dataset(numbered(ids[:200_000]), uri, max_rows_per_file=5000)
    with monkeypatch.context() as patch:
        patch.setenv("LANCE_MEM_POOL_SIZE", "10000")
        java = Java()

    with java:
        table = java.table(uri)
        table.call({"createIndex": ["id"]})
        table.insert(numbered(ids[200_000:]))
        table.call("optimizeIndices")

    dataset = validated(uri)
    assert dataset.stats.index_stats("id_idx")["num_indexed_rows"] == ROWS
    assert dataset.to_table(filter=f"id < '{50:032x}'").num_rows == 50


@pytest.mark.parametrize(("nulls_match", "updated"), [(False, 0), (True, 1)])
def test_a_source_whose_only_key_is_null(always_indexed, uri, nulls_match, updated):
    lance.write_dataset(numbered([1, None]), uri)
    table = always_indexed.table(uri)
    table.call({"createIndex": ["id"]})

    calls = ["whenMatchedUpdateAll", {"nullKeysMatch": nulls_match}]
    table.merge(numbered(pa.nulls(1, pa.int64()), 1), calls)

    assert validated(uri).to_table() == pa.table({"id": [1, None], "v": [0, updated]})


@pytest.mark.parametrize("name", ["Order Id", "it's", "select", "naïve-key", 'a"b'])
def test_a_name_is_not_sql(always_indexed, uri, name):
    lance.write_dataset(pa.table({name: [1, 2, 3], "v": [0, 0, 0]}), uri)
    table = always_indexed.table(uri)

    table.call({"createIndex": [name]})

    result = table.merge(pa.table({name: [2], "v": [1]}), on=[name])
    assert (result["numUpdatedRows"], result["numTargetRowsScanned"]) == (1, 1)


@pytest.mark.parametrize("keys", [["line", "id"], ["id", "line"]])
@pytest.mark.parametrize("kind", [None, "BTREE", "BITMAP"])
def test_a_composite_key_is_looked_up_by_its_rarest_column(java, uri, keys, kind):
    numbers = np.arange(ROWS)
    rows = pa.table({"line": numbers % 5, "id": numbers // 5, "v": numbers})
    dataset = lance.write_dataset(rows, uri)
    table, source = java.table(uri), rows.take([7, 100_001, 300_004])
    if kind:
        dataset.create_scalar_index("line", kind)
        assert "index" not in table.explain(source, on=keys)

    table.call({"createIndex": keys})

    assert [column for column, _ in indices(uri)] == ["id", "line"]
    assert "index id_idx" in table.explain(source, on=keys)
    assert table.merge(source, on=keys)["numTargetRowsScanned"] == 15
    assert in_order(validated(uri).to_table(), ["v"]) == rows


@pytest.mark.parametrize("rows", [0, 100])
def test_an_index_that_exists_is_left_alone(java, uri, rows):
    lance.write_dataset(numbered(np.arange(rows)), uri)
    table = java.table(uri)
    table.call({"createIndex": ["id", "id"]})
    table.insert(numbered([-1]))

    table.call({"createIndex": ["id"]})

    assert (table.call("version"), indices(uri)) == (3, [("id", "BTree")])
    table.call("optimizeIndices")
    assert lance.dataset(uri).stats.index_stats("id_idx")["num_indexed_rows"] == rows + 1


@pytest.mark.parametrize("kind", ["ZONEMAP", "NGRAM", IndexConfig("fm", {})])
def test_an_index_that_finds_no_key_stays_beside_the_new_one(always_indexed, uri, kind):
    lance.write_dataset(numbered([f"key {i}" for i in range(100)]), uri).create_scalar_index(
        "id", kind
    )
    table = always_indexed.table(uri)

    table.call({"createIndex": ["id"]})

    assert len(indices(uri)) == 2
    assert table.merge(numbered(["key 5"], 1))["numTargetRowsScanned"] == 1


def test_a_table_that_was_written_anew_is_not_served_from_the_old_index(always_indexed, uri):
    table = always_indexed.table(uri)
    for ids in ([1, 2, 3], [3, 2, 1]):
        shutil.rmtree(uri, ignore_errors=True)
        lance.write_dataset(numbered(ids), uri)
        table.call({"createIndex": ["id"]})

        table.merge(numbered([1], 1))

        assert stored(uri)["v"].to_pylist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([], "at least one key"),
        (["id", "idd"], "no column 'idd'"),
        (["f"], "'f', since it holds floats"),
        (["l", "d"], "no B-tree for its type, nor on 'd', since it is a dictionary"),
    ],
)
def test_keys_that_no_index_serves_are_refused(java, uri, keys, cause):
    columns = {"id": [1], "f": [1.5], "l": [[1]], "d": pa.array(["a"]).dictionary_encode()}
    lance.write_dataset(pa.table(columns), uri)

    with pytest.raises(JavaError, match=cause) as refusal:
        java.table(uri).call({"createIndex": keys})

    assert (refusal.value.kind, validated(uri).version) == ("InvalidInputException", 1)
