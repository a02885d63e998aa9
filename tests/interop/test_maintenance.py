"""compact() and optimizeIndices() on tables in which other tools left work or settings."""

import shutil

import lance
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.fixtures import FIXTURES
from harness.java import UPSERT


def rows(ids, value):
    return pa.table({"id": ids, "v": [value] * len(ids)})


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("optimize", [False, True])
def test_compaction_after_a_deferred_one_keeps_the_index_whole(java, uri, stable, optimize):
    base = rows(range(60_000), 0)
    dataset = lance.write_dataset(base, uri, max_rows_per_file=20_000, enable_stable_row_ids=stable)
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


def test_compaction_follows_the_tables_settings(java, uri):
    dataset = lance.write_dataset(rows(range(100), 0), uri, max_rows_per_file=10)
    dataset.delete("id = 3")
    dataset.update_config(
        {
            "lance.compaction.target_rows_per_fragment": "49",
            "lance.compaction.compaction_mode": "force_binary_copy",
        }
    )

    java.table(uri).call("compact")

    assert [part.count_rows() for part in validated(uri).get_fragments()] == [49, 50]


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
