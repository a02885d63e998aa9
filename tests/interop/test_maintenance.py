"""compact() and optimizeIndices() on tables in which other tools left work or settings."""

import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.fixtures import FIXTURES
from harness.java import UPSERT, JavaError
from lance.indices import IndexConfig


def rows(ids, value):
    return pa.table({"id": ids, "v": [value] * len(ids)})


@pytest.mark.parametrize("optimize", [False, True])
def test_compaction_after_a_deferred_one_keeps_the_index_whole(java, uri, optimize):
    base = rows(range(60_000), 0)
    dataset = lance.write_dataset(base, uri, max_rows_per_file=20_000)
    dataset.create_scalar_index("id", "BTREE")
    dataset.optimize.compact_files(defer_index_remap=True)
    table = java.table(uri)

    table.merge(rows(range(48_000, 60_000), 1))
    table.call("compact")
    if optimize:
        table.call("optimizeIndices")
    table.merge(rows([7], 2))

    assert validated(uri).to_table(filter="id < 60000").num_rows == 60_000
    assert stored(uri)["v"].to_pylist() == [0] * 7 + [2] + [0] * 47_992 + [1] * 12_000


@pytest.mark.parametrize("stable", [False, True])
def test_compaction_follows_the_tables_settings(java, uri, stable):
    base = rows(range(100), 0)
    dataset = lance.write_dataset(base, uri, max_rows_per_file=10, enable_stable_row_ids=stable)
    dataset.create_scalar_index("id", "BTREE")
    dataset.delete("id = 3")
    dataset.update_config(
        {
            "lance.compaction.target_rows_per_fragment": "49",
            "lance.compaction.compaction_mode": "force_binary_copy",
            "lance.compaction.defer_index_remap": "true",
        }
    )

    java.table(uri).call("compact")

    assert sorted(part.count_rows() for part in validated(uri).get_fragments()) == [49, 50]


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP", "ZONEMAP"])
@pytest.mark.parametrize("mode", [None, "REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_an_index_on_a_structs_child_is_filled_again(java, uri, kind, mode):
    def nested(values):
        return pa.table({"id": [1, 2], "s": [{"a": value} for value in values]})

    lance.write_dataset(nested([1, 2]), uri).create_scalar_index("s.a", kind, name="child")
    table = java.table(uri)
    if mode:
        table.merge(nested([5, 6]), [*UPSERT, {"writeMode": mode}])
    else:
        table.insert(nested([5, 6]), ["overwrite"])

    table.call("optimizeIndices")

    dataset = validated(uri)
    statistics = dataset.stats.index_stats("child")
    assert (statistics["index_type"].upper(), statistics["num_indexed_rows"]) == (kind, 2)
    assert dataset.to_table(filter="s.a = 6")["id"].to_pylist() == [2]


@pytest.mark.parametrize("defer", ["false", "true"])
def test_an_old_full_text_index_survives_compaction(java, uri, defer):
    shutil.copytree(FIXTURES / "legacy-text-index.lance", uri)
    lance.dataset(uri).update_config({"lance.compaction.defer_index_remap": defer})

    java.table(uri).call("compact")

    dataset = validated(uri)
    assert len(dataset.get_fragments()) == 1
    assert dataset.to_table(full_text_query="word50")["id"].to_pylist() == [50]
    assert dataset.to_table(full_text_query="common").num_rows == 80


def vectors(ids, name="vector"):
    values = np.random.default_rng(ids[0]).random(8 * len(ids), np.float32)
    text = [f"word{n} common" for n in ids]
    return pa.table({"id": ids, "text": text, name: pa.FixedSizeListArray.from_arrays(values, 8)})


def index_text(dataset):
    dataset.create_scalar_index("text", IndexConfig("fm", {}), name="fragile")


def index_graph(dataset):
    dataset.create_index("vector", "IVF_HNSW_FLAT", "fragile", num_partitions=1)


@pytest.mark.parametrize("index", [index_text, index_graph])
def test_a_remap_is_not_deferred_for_an_index_that_it_would_break(java, uri, index):
    dataset = lance.write_dataset(vectors(range(400)), uri, max_rows_per_file=100)
    index(dataset)
    dataset.delete("id % 4 = 0")
    dataset.update_config({"lance.compaction.defer_index_remap": "true"})

    java.table(uri).call("compact")

    dataset = validated(uri)
    assert len(dataset.get_fragments()) == 1
    assert dataset.to_table(filter="contains(text, 'common')").num_rows == 300
    point = vectors(range(400))["vector"][7].as_py()
    assert dataset.to_table(nearest={"column": "vector", "q": point, "k": 1})["id"][0].as_py() == 7


@pytest.mark.parametrize("index", [index_text, index_graph])
def test_such_an_index_is_named_when_a_remap_is_already_deferred(java, uri, index):
    dataset = lance.write_dataset(vectors(range(400)), uri, max_rows_per_file=100)
    dataset.create_scalar_index("id", "BTREE")
    dataset.optimize.compact_files(defer_index_remap=True, target_rows_per_fragment=200)
    index(dataset)
    dataset.delete("id % 4 = 0")

    with pytest.raises(JavaError, match=r"^\S*UnsupportedTable.*'fragile'; drop that index"):
        java.table(uri).call("compact")

    assert validated(uri).version == dataset.version
    dataset.drop_index("fragile")
    java.table(uri).call("compact")
    assert validated(uri).to_table(filter="id < 400").num_rows == 300


def test_an_index_on_an_oddly_named_vector_takes_new_rows(java, uri):
    name = "my vector"
    dataset = lance.write_dataset(vectors(range(600), name), uri)
    dataset.create_index(name, "IVF_FLAT", "near", num_partitions=2)
    dataset.delete("id >= 20")
    table = java.table(uri)
    table.merge(vectors(range(1000, 1040), name))

    table.call("optimizeIndices")

    dataset = validated(uri)
    assert dataset.stats.index_stats("near")["num_unindexed_rows"] == 0
    query = {"column": name, "q": [0.5] * 8, "k": 100, "nprobes": 8}
    assert dataset.to_table(nearest=query).num_rows == 60


@pytest.mark.parametrize("stable", [False, True])
def test_a_deleted_null_does_not_stop_the_upkeep_of_a_not_null_column(java, uri, stable):
    dataset = lance.write_dataset(rows([1], 0), uri, enable_stable_row_ids=stable)
    dataset.create_scalar_index("id", "BTREE")
    dataset.insert(rows([2, None, 3], 0))
    dataset.delete("id IS NULL")
    dataset.alter_columns({"path": "id", "nullable": False})
    table = java.table(uri)

    table.call("optimizeIndices")
    table.call("compact")

    assert validated(uri).to_table(filter="id > 0")["id"].to_pylist() == [1, 2, 3]


def test_a_vector_index_without_vectors_does_not_hold_up_the_others(java, uri):
    dataset = lance.write_dataset(vectors(range(300)), uri)
    dataset.create_scalar_index("id", "BTREE", name="key")
    index_graph(dataset)
    table = java.table(uri)
    table.insert(pa.table({"id": [1, 2]}), ["overwrite"])

    table.call("optimizeIndices")

    assert validated(uri).stats.index_stats("key")["num_indexed_rows"] == 2


def test_an_index_that_pylance_has_broken_is_not_relied_on(java, uri):
    dataset = lance.write_dataset(rows(range(80_000), 0), uri, max_rows_per_file=20_000)
    dataset.create_scalar_index("id", "BTREE")
    dataset.optimize.compact_files(defer_index_remap=True)
    dataset.delete("id >= 60000")
    dataset.optimize.compact_files()
    assert lance.dataset(uri).to_table(filter="id = 5").num_rows == 0
    table = java.table(uri)

    assert table.merge(rows([5], 1))["numUpdatedRows"] == 1
    assert table.scan({"filter": "id = 6"}) == rows([6], 0)


@pytest.mark.parametrize("kind", ["ZONEMAP", "BLOOMFILTER", "BTREE", "BITMAP"])
def test_an_index_forgets_the_nulls_of_a_rewritten_column(java, uri, kind):
    base = pa.table({"id": range(4), "v": [None, 1, None, 3]})
    lance.write_dataset(base, uri, max_rows_per_file=2).create_scalar_index("v", kind)
    table = java.table(uri)
    table.merge(rows([2], 2), [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}])

    table.call("optimizeIndices")

    assert validated(uri).to_table(filter="v IS NULL")["id"].to_pylist() == [0]


def test_a_vector_index_that_is_not_trained_yet_does_not_stop_the_upkeep(java, uri):
    dataset = lance.write_dataset(vectors(range(20)), uri, max_rows_per_file=10)
    dataset.create_index("vector", "IVF_FLAT", "near", num_partitions=1, train=False)
    table = java.table(uri)

    table.call("compact")
    table.call("optimizeIndices")

    assert validated(uri).stats.index_stats("near")["num_indexed_rows"] == 20


@pytest.mark.parametrize("nested", [False, True])
def test_a_full_text_index_on_a_quoted_name_forgets_rewritten_text(java, uri, nested):
    def texts(*values):
        column = [{"t": value} for value in values] if nested else values
        return pa.table({"id": [1, 2], "a/b": column})

    path = "`a/b`.t" if nested else "`a/b`"
    lance.write_dataset(texts("red", "red"), uri).create_scalar_index(path, "INVERTED")
    table = java.table(uri)
    table.merge(texts("red", "blue"), [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}])

    table.call("optimizeIndices")

    assert validated(uri).to_table(full_text_query="red")["id"].to_pylist() == [1]
