"""Source files as pyarrow writes them, with the types and encodings that Java's tests cannot."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.checks import stored
from harness.java import Source

NOON = datetime(2024, 2, 29, 12, 0, 0, 123456)
ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "half": pa.array([0.5, None, 2], pa.float16()),
        "wide": pa.array([Decimal("1.25"), None, Decimal(10**45)], pa.decimal256(50, 2)),
        "wait": pa.array([timedelta(seconds=1), None, timedelta(0)], pa.duration("ms")),
        "at": pa.array([NOON.replace(tzinfo=UTC), None, None], pa.timestamp("ns", "UTC")),
        "nothing": pa.nulls(3),
        "colour": pa.array(["red", None, "blue"]).dictionary_encode(),
        "document": pa.array(['{"a":1}', None, "[]"], pa.json_()),
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "tags": pa.array([["a"], None, []], pa.list_(pa.string())),
        "scores": pa.array([{"a": 1}, None, {}], pa.map_(pa.string(), pa.int32())),
    }
)


def write_ipc(open_writer, compression, rows, path):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with open_writer(path, rows.schema, options=options) as writer:
        writer.write_table(rows, max_chunksize=1)


WRITERS = {
    **{
        f"PARQUET {codec}": partial(pq.write_table, compression=codec, row_group_size=1)
        for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")
    },
    "PARQUET pages-v2": partial(pq.write_table, data_page_version="2.0", use_dictionary=False),
    "ARROW_FILES lz4": partial(write_ipc, pa.ipc.new_file, "lz4"),
    "ARROW_FILES zstd": partial(write_ipc, pa.ipc.new_file, "zstd"),
    "ARROW_FILES stream": partial(write_ipc, pa.ipc.new_stream, None),
    "LANCE latest": lance.write_dataset,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_type_arrives_unchanged(java, uri, tmp_path, writer):
    lance.write_dataset(ROWS[:2].set_column(0, "id", [[2, 1]]), uri)
    WRITERS[writer](ROWS, tmp_path / "source")

    result = java.table(uri).merge(Source(writer.split()[0], [tmp_path / "source"]))

    assert (result["numUpdatedRows"], result["numInsertedRows"]) == (2, 1)
    assert stored(uri).to_pylist() == ROWS.to_pylist()


def test_int96_timestamps_of_spark_arrive(java, uri, tmp_path):
    rows = pa.table({"id": [1, 2], "at": [NOON, datetime(9999, 12, 31)]})
    pq.write_table(rows, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)

    java.table(uri).create(rows.schema).insert(Source("PARQUET", [tmp_path / "a"]))

    assert stored(uri) == rows


def test_a_lance_source_leaves_out_its_deleted_rows(java, uri, tmp_path):
    lance.write_dataset(pa.table({"id": range(6)}), tmp_path / "a", max_rows_per_file=2).delete(
        "id < 3"
    )

    java.table(uri).create(pa.schema({"id": pa.int64()})).merge(Source("LANCE", [tmp_path / "a"]))

    assert stored(uri)["id"].to_pylist() == [3, 4, 5]
