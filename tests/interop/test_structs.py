"""Structs that Lance's own writer fails on, or writes unreadably."""

import lance
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.java import UPSERT, JavaError

WITH_LIST = pa.struct([("tags", pa.list_(pa.string()))])
WITH_BOOLEAN = pa.struct([("flag", pa.bool_())])
PACKED = {"lance-encoding:packed": "true"}
MODES = ["REWRITE_ROWS", "REWRITE_COLUMNS"]


def rows(ids, kind, value):
    return pa.table({"id": pa.array(ids, pa.int64()), "s": pa.array(map(value, ids), kind)})


def tags_until(last):
    return lambda n: {"tags": [f"{n} " * 20]} if n < last or n % 2 else None


@pytest.mark.parametrize("version", ["2.1", "2.2"])
@pytest.mark.parametrize("mode", MODES)
def test_null_structs_may_begin_after_the_first_page(java, uri, version, mode):
    ids = range(60_000)
    lance.write_dataset(rows(ids, WITH_LIST, tags_until(60_000)), uri, data_storage_version=version)
    changed = rows(ids, WITH_LIST, tags_until(50_000))

    java.table(uri).merge(changed, [*UPSERT, {"writeMode": mode}, {"memoryLimit": 16 << 20}])

    assert stored(uri) == changed


def test_compaction_joins_fragments_with_and_without_null_structs(java, uri):
    whole = rows(range(120_000), WITH_LIST, tags_until(110_000))
    for part in (whole.slice(0, 110_000), whole.slice(110_000)):
        lance.write_dataset(part, uri, mode="append", data_storage_version="2.2")
    lance.dataset(uri).update_config({"lance.compaction.compaction_mode": "try_binary_copy"})

    java.table(uri).call("compact")

    assert len(validated(uri).get_fragments()) == 1
    assert stored(uri) == whole


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_a_struct_with_a_boolean_is_split_over_files_and_joined_again(java, uri, version):
    whole = rows(range(100), WITH_BOOLEAN, lambda n: {"flag": None if n % 7 == 0 else n % 3 == 0})
    lance.write_dataset(whole.slice(0, 0), uri, data_storage_version=version)
    table = java.table(uri)

    table.insert(whole, [{"maxRowsPerFile": 13}])
    assert stored(uri) == whole
    lance.dataset(uri).update_config({"lance.compaction.target_rows_per_fragment": "30"})
    table.call("compact")

    assert len(validated(uri).get_fragments()) < 8
    assert stored(uri) == whole


@pytest.mark.parametrize("version", ["2.1", "2.2"])
@pytest.mark.parametrize("mode", MODES)
def test_a_null_packed_struct_is_carried_over(java, uri, version, mode):
    kind = pa.struct([("a", pa.int32())])
    schema = pa.schema([("id", pa.int64()), pa.field("s", kind, metadata=PACKED)])
    base = rows(range(4), kind, lambda n: {"a": n} if n % 2 else None).cast(schema)
    lance.write_dataset(base, uri, data_storage_version=version, max_rows_per_file=2)
    table = java.table(uri)

    table.merge(base[:1], [{"whenMatchedUpdate": {"s": "target.s"}}, {"writeMode": mode}])
    table.call("compact")

    assert stored(uri) == base


@pytest.mark.parametrize(
    ("version", "metadata", "value"),
    [("2.0", None, None), ("2.0", PACKED, {"a": None}), ("2.2", PACKED, {"a": None})],
)
def test_a_null_that_the_file_cannot_hold_is_refused(java, uri, version, metadata, value):
    kind = pa.struct([("a", pa.int32())])
    schema = pa.schema([("id", pa.int64()), pa.field("s", kind, metadata=metadata)])
    base = rows([1], kind, lambda n: {"a": n}).cast(schema)
    lance.write_dataset(base, uri, data_storage_version=version)

    with pytest.raises(JavaError, match=r"['`]s['`]") as refusal:
        java.table(uri).merge(rows([1, 2], kind, lambda _: value))

    assert refusal.value.kind in ("InvalidInputException", "UnsupportedTableException")
    assert stored(uri) == base
