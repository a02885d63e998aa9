"""An error has the type of what happened, and names the file or the value."""

import lance
import pyarrow as pa
import pytest
from harness.java import UPSERT, JavaError

ROWS = 40_000
DAMAGES = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "zeroed before its footer": lambda data: bytes(len(data) - 16) + data[-16:],
}
FILES = {
    "data": "data/*.lance",
    "deletion": "_deletions/*",
    "index": "_indices/*/page_data.lance",
    "index lookup": "_indices/*/page_lookup.lance",
    "manifest": "_versions/*.manifest",
}
CALLS = {
    "merge": lambda table: table.merge(pa.table({"id": [30_000], "v": ["new"]})),
    "scan": lambda table: table.scan({"filter": "id > 5"}),
    "compact": lambda table: table.call("compact"),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("pattern", FILES)
def test_a_damaged_file_is_named(java, uri, pattern, damage, call):
    dataset = lance.write_dataset(pa.table({"id": range(ROWS), "v": ["old"] * ROWS}), uri)
    dataset.create_scalar_index("id", "BTREE")
    dataset.delete("id % 4 = 1")
    file = min(uri.glob(FILES[pattern]))
    file.write_bytes(DAMAGES[damage](file.read_bytes()))

    with pytest.raises(JavaError) as failure:
        CALLS[call](java.table(uri))

    headline = next(line for line in str(failure.value).splitlines() if "io.lancemerge." in line)
    assert "StorageException" in headline
    assert file.name in headline


@pytest.mark.parametrize("value", ["No space left on device (os error 28)", "see main.rs:10 now"])
def test_a_value_does_not_change_its_error(java, uri, value):
    lance.write_dataset(pa.table({"id": [1], "v": [1]}), uri)
    calls = [{"whenMatchedUpdate": {"v": "CAST(source.v AS BIGINT)"}}]

    with pytest.raises(JavaError) as failure:
        java.table(uri).merge(pa.table({"id": [1], "v": [value]}), calls)

    assert failure.value.kind == "InvalidInputException"
    assert f"'{value}'" in str(failure.value).splitlines()[0]


def test_a_secret_is_masked_only_for_its_own_table(java, tmp_path):
    own = java.table(tmp_path / "own.lance", {"aws_access_key_id": "orders"})
    own.create(pa.schema({"id": pa.int64()}))

    with pytest.raises(JavaError, match=r"no column '\*\*\*'"):
        own.merge(pa.table({"id": [1]}), UPSERT, on=["orders"])
    with pytest.raises(JavaError, match=r"no Lance table at .*/orders\.lance"):
        java.table(tmp_path / "orders.lance").call("version")
