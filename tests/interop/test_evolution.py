"""Columns that evolveSchema adds, and columns that pylance has altered."""

import lance
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.java import UPSERT, JavaError

EVOLVE = [*UPSERT, {"evolveSchema": True}]
VERSIONS = ["2.0", "2.1", "2.2"]
PACKED = {"lance-encoding:packed": "true"}


def with_column(ids, values, kind=None, metadata=None):
    column = pa.array(values, kind)
    schema = pa.schema([("id", pa.int64()), pa.field("c", column.type, metadata=metadata)])
    return pa.table([pa.array(ids), column], schema=schema)


def refusal(uri, call, pattern):
    before = stored(uri)
    with pytest.raises(JavaError, match=pattern) as failure:
        call()
    assert stored(uri) == before
    return failure.value.kind


@pytest.mark.parametrize("version", VERSIONS)
def test_a_struct_gains_a_child(java, uri, version):
    base = with_column([1, 2], [{"a": 1}, {"a": 2}])
    lance.write_dataset(base, uri, data_storage_version=version)

    java.table(uri).merge(with_column([2], [{"a": 3, "b": "x"}]), EVOLVE)

    assert stored(uri)["c"].to_pylist() == [{"a": 1, "b": None}, {"a": 3, "b": "x"}]


def test_a_packed_struct_gains_no_child(java, uri):
    lance.write_dataset(with_column([1], [{"a": 1}], metadata=PACKED), uri)
    source = with_column([2], [{"a": 3, "b": 4}])

    kind = refusal(uri, lambda: java.table(uri).merge(source, EVOLVE), r"'c\.b'.*packed")

    assert kind == "InvalidInputException"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_blob_is_added_in_the_form_of_the_tables_version(java, uri, version):
    lance.write_dataset(pa.table({"id": [1, 2]}), uri, data_storage_version=version)
    blobs = with_column([2, 3], [b"two", b"3"], pa.large_binary(), {"lance-encoding:blob": "true"})

    java.table(uri).merge(blobs, EVOLVE)

    read = validated(uri).scanner(blob_handling="all_binary").to_table().sort_by("id")
    assert read["c"].to_pylist() == [None, b"two", b"3"]


@pytest.mark.parametrize(
    ("values", "kind", "metadata"),
    [
        ([["a", "b"]], pa.list_(pa.large_string(), 2), None),
        ([{"a": 1, "b": True}], None, PACKED),
        ([{"a": 1, "b": [1]}], None, PACKED),
    ],
)
def test_a_column_that_lance_cannot_read_back_is_refused(java, uri, values, kind, metadata):
    lance.write_dataset(pa.table({"id": [1]}), uri)
    source = with_column([2], values, kind, metadata)

    kind = refusal(uri, lambda: java.table(uri).merge(source, EVOLVE), "Lance cannot store.*'c'")

    assert kind in ("InvalidInputException", "UnsupportedTableException")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
@pytest.mark.parametrize(
    ("empty", "filled"),
    [
        (None, "text"),
        (None, 1.5),
        (None, [1, 2]),
        ({"a": 1, "b": None}, {"a": 2, "b": "text"}),
        ([None], ["text"]),
    ],
)
def test_a_column_of_only_none_takes_the_first_type(java, uri, version, mode, empty, filled):
    lance.write_dataset(pa.table({"id": [1, 2]}), uri, data_storage_version=version)
    table, calls = java.table(uri), [*EVOLVE, {"writeMode": mode}]
    table.merge(with_column([1, 2], [empty, empty]), calls)

    def fill():
        table.merge(with_column([2, 3], [filled, filled]), calls)

    if version == "2.0" and isinstance(empty, list):
        assert refusal(uri, fill, r"'c\[\]' is Null") == "InvalidInputException"
        return
    fill()
    assert stored(uri)["c"].to_pylist() == [empty, filled, filled]
    table.call("compact")
    assert stored(uri)["c"].to_pylist() == [empty, filled, filled]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_deleted_nulls_in_a_column_that_became_not_null(java, uri, version, mode):
    base = pa.table({"id": [1, None, 3], "v": [1, None, 3]})
    dataset = lance.write_dataset(base, uri, data_storage_version=version)
    dataset.delete("id IS NULL")
    dataset.alter_columns({"path": "id", "nullable": False}, {"path": "v", "nullable": False})

    java.table(uri).merge(pa.table({"id": [3, 4], "v": [30, 40]}), [*UPSERT, {"writeMode": mode}])

    assert stored(uri).to_pydict() == {"id": [1, 3, 4], "v": [1, 30, 40]}


def test_a_rewrite_leaves_no_file_of_only_dropped_columns(java, uri):
    dataset = lance.write_dataset(pa.table({"id": [1, 2]}), uri)
    dataset.add_columns({"v": "id", "gone": "id"})
    dataset.drop_columns(["gone"])

    source = pa.table({"id": [2], "v": [20]})
    java.table(uri).merge(source, [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}])

    assert stored(uri).to_pydict() == {"id": [1, 2], "v": [1, 20]}


def test_pylance_can_append_to_an_added_list(java, uri):
    lance.write_dataset(pa.table({"id": [1]}), uri)
    as_in_parquet = pa.list_(pa.field("element", pa.string()))

    java.table(uri).merge(with_column([1], [["a"]], as_in_parquet), EVOLVE)
    lance.dataset(uri).insert(with_column([2], [["b"]]))

    assert stored(uri)["c"].to_pylist() == [["a"], ["b"]]


def test_a_deleted_row_needs_no_value_of_an_added_struct(java, uri):
    lance.write_dataset(pa.table({"id": [1, 2]}), uri, data_storage_version="2.0").delete("id = 1")
    source = with_column([2], [{"a": 1}])

    java.table(uri).merge(source, [*EVOLVE, {"writeMode": "REWRITE_COLUMNS"}])

    assert stored(uri) == source


@pytest.mark.parametrize("name", ["", "a`b"])
def test_a_name_that_lance_cannot_scan_is_refused(java, uri, name):
    source = pa.table({"id": [1], name: [1]})
    with pytest.raises(JavaError, match=r"InvalidInput.*no backtick"):
        java.table(uri).create(source.schema)
    lance.write_dataset(source.select(["id"]), uri)

    refusal(uri, lambda: java.table(uri).merge(source, EVOLVE), "InvalidInput.*no backtick")
