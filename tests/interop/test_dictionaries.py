"""Dictionary columns with small indices, as pandas saves a categorical."""

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness.checks import validated
from harness.java import UPSERT, JavaError, Source, write_arrow

SHAPES = {
    "plain": (lambda kind: kind, lambda value: value),
    "struct": (lambda kind: pa.struct({"a": pa.int8(), "d": kind}), lambda v: {"a": 1, "d": v}),
    "list": (pa.list_, lambda value: [value, None]),
}


def rows(ids, values, index=None, shape="plain", first=0):
    """Without an index type, the column is plain text."""
    wrap_type, wrap = SHAPES[shape]
    kind = pa.dictionary(index, pa.string()) if index else pa.string()
    cells = [wrap(f"value {first + key % values}" if key % 997 else None) for key in ids]
    return pa.table({"id": ids, "c": pa.array(cells, wrap_type(kind))})


def contents(uri):
    return sorted(validated(uri).to_table().to_pylist(), key=lambda row: row["id"])


def small_batches(tmp_path, source):
    return Source("LIST", [write_arrow(tmp_path / "source.arrow", source, batch_rows=1000)])


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("index", "values"), [(pa.int8(), 127), (pa.uint8(), 250)])
def test_batches_that_share_values_stay_readable(
    java, uri, tmp_path, version, shape, index, values
):
    lance.write_dataset(rows(range(300), values, index, shape), uri, data_storage_version=version)
    table, source = java.table(uri), rows(range(100, 5000), values, shape=shape)
    expected = rows(range(5000), values, shape=shape).to_pylist()

    table.merge(small_batches(tmp_path, source))
    assert contents(uri) == expected

    table.call("compact")
    assert len(validated(uri).get_fragments()) == 1
    assert contents(uri) == expected


@pytest.mark.parametrize(("index", "values"), [(pa.int8(), 120), (pa.int16(), 30_000)])
def test_files_can_be_read_across_their_pages(java, uri, tmp_path, index, values):
    source = rows(range(150_000), values)
    lance.write_dataset(rows([0], 1, index).slice(0, 0), uri)
    table = java.table(uri)

    table.insert(small_batches(tmp_path, source), [{"memoryLimit": 4 << 20}, {"parallelism": 1}])

    taken = [
        fragment.take(list(range(0, fragment.count_rows(), 2)))
        for fragment in validated(uri).get_fragments()
    ]
    assert all(part.to_pylist() == source.take(part["id"]).to_pylist() for part in taken)
    assert contents(uri) == source.to_pylist()


@pytest.mark.parametrize("version", ["2.0", "2.2"])
@pytest.mark.parametrize("memory", [1 << 20, 1 << 30])
def test_a_rewritten_column_stays_readable(java, uri, version, memory):
    base = rows(range(20_000), 120, pa.int8())
    lance.write_dataset(base, uri, data_storage_version=version)
    calls = [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}, {"memoryLimit": memory}]

    java.table(uri).merge(pa.table({"id": [7], "c": ["new"]}), calls)

    expected = base.to_pylist()
    expected[7]["c"] = "new"
    assert contents(uri) == expected


def test_too_many_values_are_refused_with_a_way_out(java, uri, tmp_path):
    lance.write_dataset(rows([0], 1, pa.int8()).slice(0, 0), uri)
    table = java.table(uri)
    parts = [rows(range(n, n + 100), 100, pa.int8(), first=n) for n in (0, 100)]
    for number, part in enumerate(parts):
        pq.write_table(part, tmp_path / f"{number}.parquet")
    source = Source("PARQUET", [tmp_path / "0.parquet", tmp_path / "1.parquet"])

    with pytest.raises(JavaError, match=r"'c'.* 127 different values.*alter_columns") as failure:
        table.merge(source)
    assert failure.value.kind == "InvalidInputException"
    assert contents(uri) == []

    lance.dataset(uri).alter_columns(
        {"path": "c", "data_type": pa.dictionary(pa.int32(), pa.string())}
    )
    table.merge(source)
    assert contents(uri) == parts[0].to_pylist() + parts[1].to_pylist()


def test_fragments_with_too_many_values_are_not_compacted(java, uri):
    for n in (0, 100):
        lance.write_dataset(rows(range(n, n + 100), 100, pa.int8(), first=n), uri, mode="append")
    before, files = contents(uri), set((uri / "data").iterdir())

    with pytest.raises(JavaError, match=r"'c'.*alter_columns") as failure:
        java.table(uri).call("compact")

    assert failure.value.kind == "UnsupportedTableException"
    assert (contents(uri), set((uri / "data").iterdir())) == (before, files)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_dictionary_that_uses_every_index_is_scanned(java, uri, shape):
    indices = pa.array([n % 128 for n in range(9000)], pa.int8())
    words = pa.DictionaryArray.from_arrays(indices, [f"word {n}" for n in range(128)])
    flags = pa.array([n % 3 == 0 for n in range(9000)])
    column = {
        "plain": words,
        "struct": pa.StructArray.from_arrays([flags, words], ["flag", "word"]),
        "list": pa.ListArray.from_arrays(list(range(9001)), words),
    }[shape]
    lance.write_dataset(pa.table({"id": range(9000), "c": column}), uri)
    table = java.table(uri)

    assert table.scan()["c"].to_pylist() == column.to_pylist()
    assert table.scan({"limit": 13})["c"].to_pylist() == column[:13].to_pylist()
