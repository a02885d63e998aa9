"""Blob columns, and the tables that the library refuses to write."""

import struct

import lance
import pyarrow as pa
import pytest
from harness.checks import files, validated
from harness.java import UPSERT, JavaError

ROWS = pa.table({"id": [1, 2], "v": [10, 20]})


def assert_refused(uri, call, name):
    before = files(uri)
    with pytest.raises(JavaError, match=f"(?i)^[^\n]*UnsupportedTableException[^\n]*{name}"):
        call()
    assert files(uri) == before


def legacy_format(uri):
    lance.write_dataset(ROWS, uri, data_storage_version="legacy")


def write_ahead_log(uri):
    key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
    lance.write_dataset(ROWS.cast(ROWS.schema.set(0, key)), uri).initialize_mem_wal()


def managed_blobs(uri):
    rows = ROWS.replace_schema_metadata({"lance.blob.managed": "true"})
    lance.write_dataset(rows, uri, data_storage_version="2.2")


def future_feature(uri):
    """Sets bit 40 of the manifest's writer flags, protobuf field 10, as a later Lance might."""
    lance.write_dataset(ROWS, uri)
    (manifest,) = uri.glob("_versions/*.manifest")
    data = manifest.read_bytes()
    (start,) = struct.unpack("<q", data[-16:-8])
    message = data[start + 4 : -16] + b"\x50\x80\x80\x80\x80\x80\x20"
    manifest.write_bytes(data[:start] + struct.pack("<I", len(message)) + message + data[-16:])


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (legacy_format, "format"),
        (write_ahead_log, "MemWAL"),
        (managed_blobs, "managed blobs"),
        (future_feature, "(flag|feature)"),
    ],
)
def test_a_table_is_refused_by_name_before_any_write(java, uri, make, name):
    make(uri)
    assert lance.dataset(uri).count_rows() == 2

    assert_refused(uri, lambda: java.table(uri).merge(ROWS), name)
    assert_refused(uri, lambda: java.table(uri).insert(ROWS), name)


@pytest.fixture(params=["2.0", "2.1", "2.2"])
def with_blobs(request, uri):
    """Makes the table, and gives a function that makes rows with its kind of blob."""

    def rows(ids, contents):
        if request.param == "2.2":
            field, column = lance.blob_field("video"), lance.blob_array(contents)
        else:
            field = pa.field("video", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
            column = pa.array(contents, field.type)
        return pa.table({"id": ids, "v": ids}).append_column(field, column)

    lance.write_dataset(rows([1, 2], [b"one", b"two"]), uri, data_storage_version=request.param)
    return rows


def blobs(uri):
    dataset = validated(uri)
    ids = dataset.to_table(columns=["id"])["id"].to_pylist()
    contents = dataset.take_blobs("video", indices=list(range(len(ids))))
    return {i: blob.read() for i, blob in zip(ids, contents, strict=True)}


def test_blobs_that_the_source_supplies_are_written(java, uri, with_blobs):
    large = bytes(range(256)) * 20_000

    java.table(uri).merge(with_blobs([2, 3], [large, b"three"]))
    java.table(uri).insert(with_blobs([4], [b"four"]))
    java.table(uri).merge(pa.table({"id": [3]}), ["whenMatchedDelete"])

    assert blobs(uri) == {1: b"one", 2: large, 4: b"four"}


@pytest.mark.usefixtures("with_blobs")
def test_a_row_whose_blob_is_not_supplied_is_updated_in_place_but_never_moved(java, uri):
    table = java.table(uri)

    assert_refused(
        uri, lambda: table.merge(ROWS, [*UPSERT, {"writeMode": "REWRITE_ROWS"}]), "video"
    )
    table.merge(ROWS)

    assert blobs(uri) == {1: b"one", 2: b"two"}
    assert validated(uri).to_table(columns=["id", "v"]) == ROWS


def test_a_call_that_fails_after_writing_leaves_no_blob(java, uri, with_blobs):
    before = files(uri)
    source = with_blobs([2, 3], [bytes(5_000_000), bytes(100_000)])

    def change_the_schema():
        lance.dataset(uri).drop_columns(["v"])

    with pytest.raises(JavaError, match="InvalidInputException"):
        java.table(uri).merge(source, before_commit=change_the_schema)

    assert files(uri / "data") == [file for file in before if uri / "data" in file.parents]


@pytest.mark.usefixtures("with_blobs")
def test_a_merge_that_only_deletes_outlives_a_compaction_without_reading_blobs(java, uri):
    table = java.table(uri)
    table.insert(pa.table({"id": [3], "v": [3]}))
    clauses = [{"whenMatchedDelete": "source.v < 0"}, "whenMatchedUpdateAll"]

    result = table.merge(
        pa.table({"id": [1], "v": [-1]}),
        clauses,
        before_commit=lambda: lance.dataset(uri).optimize.compact_files(),
    )

    assert (result["numDeletedRows"], result["numAttempts"]) == (1, 2)
    assert validated(uri).to_table(columns=["id"])["id"].to_pylist() == [2, 3]
