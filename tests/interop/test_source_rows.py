"""A file gives all its rows, or is refused."""

import struct

import lance
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.checks import stored
from harness.sources import SYNC, assert_refused, encoded, put, source_of

ROWS = pa.table({"id": [1, 2, 3, 4, 5, 6], "v": [10, 20, 30, 40, 50, 60]})


@pytest.fixture
def table(java, uri):
    lance.write_dataset(pa.table({"id": [1, 9], "v": [0, 0]}), uri)
    return java.table(uri)


def with_counts(path, file_rows, group_rows, gap=b""):
    """Writes ROWS with other counts in the footer. Thrift spells a small n as 0x16 and 2n."""
    data = encoded("parquet", ROWS)
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = bytearray(data[start:])
    first, last = footer.index(b"\x16\x0c"), footer.rindex(b"\x16\x0c")
    footer[first + 1], footer[last + 1] = 2 * file_rows, 2 * group_rows
    metadata = pq.read_metadata(put(path, data[:start] + gap + footer))
    assert (metadata.num_rows, metadata.row_group(0).num_rows) == (file_rows, group_rows)
    return source_of("parquet", path)


@pytest.mark.parametrize("declared", [0, 1, 5, 50])
def test_the_row_groups_decide_how_many_rows_a_file_has(table, tmp_path, declared):
    table.merge(with_counts(tmp_path / "a", declared, 6), SYNC)

    assert stored(table.uri) == pq.read_table(tmp_path / "a") == ROWS


def test_a_footer_that_may_have_lost_a_row_group_is_refused(table, tmp_path):
    source = with_counts(tmp_path / "a", 12, 6, gap=bytes(100))

    assert_refused(table, source, "SourceException", [str(tmp_path / "a"), "12 rows"])


def test_a_dictionary_at_offset_zero_is_looked_for_at_the_first_page(table, tmp_path):
    data = encoded("parquet", ROWS[:1])
    chunk = pq.read_metadata(pa.py_buffer(data)).row_group(0).column(0)
    offsets = bytes([0x26, 2 * chunk.data_page_offset, 0x26, 2 * chunk.dictionary_page_offset])
    path = put(tmp_path / "a", data.replace(offsets, b"\x26\x08\x26\x00"))
    assert pq.read_metadata(path).row_group(0).column(0).data_page_offset == 4

    table.merge(source_of("parquet", path), SYNC)

    assert stored(table.uri) == pq.read_table(path) == ROWS[:1]


@pytest.mark.parametrize("declared", [0, 4, 7])
def test_a_row_group_must_have_the_rows_that_it_declares(table, tmp_path, declared):
    source = with_counts(tmp_path / "a", declared, declared)

    assert_refused(table, source, "SourceException", [str(tmp_path / "a"), f"declares {declared}"])


@pytest.mark.parametrize("form", ["parquet", "file", "stream"])
def test_a_file_without_rows_is_read(table, tmp_path, form):
    table.merge(source_of(form, put(tmp_path / "a", encoded(form, ROWS[:0]))), SYNC)

    assert stored(table.uri).num_rows == 0


@pytest.mark.parametrize("end", [b"\xff" * 4 + bytes(17), bytes(4), bytes(8)])
def test_a_stream_may_end_in_zeros(table, tmp_path, end):
    path = put(tmp_path / "a", encoded("stream", ROWS)[:-8] + end)

    table.merge(source_of("stream", path), SYNC)

    assert stored(table.uri) == pa.ipc.open_stream(path).read_all() == ROWS


FIRST, SECOND = encoded("stream", ROWS[:2]), encoded("stream", ROWS[2:])
DAMAGED_ARROW = {
    "after the end of its stream": FIRST + SECOND,
    "does not start with a schema": SECOND[len(ROWS.schema.serialize()) :],
    "zeros": FIRST[:-8] + bytes(200),
    "does not list": encoded("file", ROWS[:2]) + encoded("file", ROWS[2:4]),
}


@pytest.mark.parametrize("cause", DAMAGED_ARROW)
def test_arrow_data_that_would_go_unread_is_refused(table, tmp_path, cause):
    path = put(tmp_path / "a", DAMAGED_ARROW[cause])

    assert_refused(table, source_of("file", path), "SourceException", [str(path), cause])


def test_a_big_endian_stream_is_refused(table, tmp_path):
    data = bytearray(encoded("stream", ROWS))

    def slot(table_at, field):
        return table_at - struct.unpack_from("<i", data, table_at)[0] + 4 + 2 * field

    # pyarrow leaves out the schema's first field, its byte order. Point it at a 1, which means big.
    message = 8 + struct.unpack_from("<I", data, 8)[0]
    header = message + struct.unpack_from("<H", data, slot(message, 2))[0]
    schema = header + struct.unpack_from("<I", data, header)[0]
    one = next(at for at in range(2, 400, 2) if data[schema + at : schema + at + 2] == b"\1\0")
    struct.pack_into("<H", data, slot(schema, 0), one)
    assert pa.ipc.open_stream(bytes(data)).read_all()["id"][0].as_py() == 1 << 56

    source = source_of("stream", put(tmp_path / "a", data))
    assert_refused(table, source, "SourceException", ["big-endian"])


def indexed(index):
    rows = pa.Table.from_pandas(pd.DataFrame({"v": range(len(index))}, index=index))
    assert rows.column_names == ["v"]
    return rows


@pytest.mark.parametrize("form", ["parquet", "file", "stream"])
@pytest.mark.parametrize("ids", [range(1, 8), range(40, -9, -7), range(0)])
@pytest.mark.parametrize("name", ["id", "ID"])
def test_a_range_index_is_read_as_its_column(table, tmp_path, form, ids, name):
    rows = indexed(pd.RangeIndex(ids, name=name))
    path = put(tmp_path / "a", encoded(form, rows))
    if form == "parquet":
        pq.write_table(rows, path, row_group_size=2)

    table.insert(source_of(form, path), ["overwrite", {"parallelism": 3}])
    result = table.merge(source_of(form, path), SYNC)

    assert result["numUpdatedRows"] == len(ids)
    assert table.scan().sort_by("v").to_pydict() == {"id": list(ids), "v": list(range(len(ids)))}


@pytest.mark.parametrize(("form", "write"), [("parquet", "to_parquet"), ("file", "to_feather")])
def test_a_key_that_pandas_made_its_index_is_inserted(table, tmp_path, form, write):
    getattr(ROWS.to_pandas().set_index("id"), write)(tmp_path / "a")
    read_schema = pq.read_schema if form == "parquet" else lambda at: pa.ipc.open_file(at).schema
    assert read_schema(tmp_path / "a").names == ["v"]

    table.insert(source_of(form, tmp_path / "a"), ["overwrite"])

    assert stored(table.uri) == ROWS


def test_a_range_index_and_a_stored_one_make_one_source(table, tmp_path):
    frame = ROWS.to_pandas()
    frame[:3].set_index(pd.RangeIndex(1, 4, name="id"))[["v"]].to_parquet(tmp_path / "a")
    frame[3:].set_index("id").to_parquet(tmp_path / "b", index=True)

    table.merge(source_of("parquet", tmp_path / "a", tmp_path / "b"), SYNC)

    assert stored(table.uri) == ROWS


def test_a_range_index_of_other_rows_is_refused(table, tmp_path):
    path = put(tmp_path / "a", encoded("parquet", indexed(pd.RangeIndex(6, name="id"))[2:]))

    assert_refused(table, source_of("parquet", path), "InvalidInputException", ["'id'", "pandas"])


def test_a_range_index_that_the_table_lacks_is_added_only_on_request(table, tmp_path):
    ROWS.to_pandas().rename_axis("line").to_parquet(tmp_path / "a")
    source = source_of("parquet", tmp_path / "a")

    table.merge(source, SYNC)
    assert stored(table.uri) == ROWS

    table.merge(source, [*SYNC, {"evolveSchema": True}])
    assert stored(table.uri) == ROWS.append_column("line", [list(range(6))])
