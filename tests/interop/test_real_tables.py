"""Tables with a history and every common index stay right for pylance after our merges."""

from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import in_order, stored, validated
from harness.java import UPSERT

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "price": pa.int64(),
        "shelf": pa.string(),
        "text": pa.string(),
        "vector": pa.list_(pa.float32(), 8),
        "size": pa.struct({"width": pa.int32(), "height": pa.int32()}),
        "twice": pa.int64(),
    }
)
WATCHED = (3, 4, 5, 7, 201, 202, 211, 599, 600)


def rows(ids, edition):
    """Rows in which every value tells the edition that wrote it."""
    return pa.Table.from_pylist(
        [
            {
                "id": i,
                "price": edition * 1000 + i,
                "shelf": f"shelf{edition}",
                "text": f"edition{edition} of item",
                "vector": np.random.default_rng([edition, i]).random(8, np.float32),
                "size": {"width": edition, "height": i},
                "twice": 2 * i + edition,
            }
            for i in ids
        ],
        SCHEMA,
    )


def make_table(uri, **options):
    first = rows(range(600), 0).drop_columns("twice").add_column(1, "old", pa.repeat("x", 600))
    # No merge rewrites size in every fragment: Lance cannot optimize an index on a struct's child
    # once that index has lost all its fragments.
    dataset = lance.write_dataset(first, uri, max_rows_per_file=150, **options)
    dataset.delete("id % 7 = 0")
    dataset.drop_columns(["old"])
    dataset.add_columns({"twice": "id * 2"})
    for column in ("id", "price", "size.width"):
        dataset.create_scalar_index(column, "BTREE")
    dataset.create_scalar_index("shelf", "BITMAP")
    dataset.create_scalar_index("text", "INVERTED")
    dataset.create_index("vector", "IVF_FLAT", num_partitions=2)
    return {row["id"]: row for row in rows((i for i in range(600) if i % 7), 0).to_pylist()}


def check(uri, model, editions):
    dataset = validated(uri)
    assert in_order(dataset.to_table()).to_pylist() == [model[i] for i in sorted(model)]

    def found(**query):
        return sorted(dataset.to_table(**query)["id"].to_pylist())

    def having(column, test):
        return sorted(
            i for i, row in model.items() if row[column] is not None and test(row[column])
        )

    assert found(filter=f"id IN {WATCHED}") == having("id", lambda i: i in WATCHED)
    assert found(filter="price IS NULL") == sorted(i for i in model if model[i]["price"] is None)
    for e in range(editions + 1):
        prices = f"price >= {e * 1000} AND price < {e * 1000 + 1000}"
        assert found(filter=prices) == having("price", lambda p, e=e: p // 1000 == e)
        assert found(filter=f"shelf = 'shelf{e}'") == having("shelf", f"shelf{e}".__eq__)
        assert found(filter=f"size.width = {e}") == having("size", lambda s, e=e: s["width"] == e)
        assert found(full_text_query=f"edition{e}") == having("text", f"edition{e} of item".__eq__)
        for vector in rows((3, 201, 600), e)["vector"].to_pylist():
            query = {"column": "vector", "q": vector, "k": 3, "nprobes": 2}
            near = dataset.to_table(nearest=query).to_pylist()
            exact = [row["id"] for row in near if row["_distance"] < 1e-6]
            assert exact == having("vector", vector.__eq__)


def apply(model, source):
    for row in source.to_pylist():
        model[row["id"]] = model.get(row["id"], dict.fromkeys(SCHEMA.names)) | row


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
@pytest.mark.parametrize("stable_row_ids", [False, True])
@pytest.mark.parametrize("file_version", ["2.0", "2.1", "2.2"])
def test_queries_history_and_maintenance(java, uri, file_version, stable_row_ids, mode):
    model = make_table(uri, data_storage_version=file_version, enable_stable_row_ids=stable_row_ids)
    original, original_rows = lance.dataset(uri).version, stored(uri)
    table = java.table(uri)
    upsert = [*UPSERT, {"writeMode": mode}]

    source = rows([3, 4, 5, 7, 201, 211, 600], 1)
    table.merge(source, [{"whenMatchedDelete": "source.id IN (5, 211)"}, *upsert])
    apply(model, source)
    del model[5], model[211]
    check(uri, model, 1)

    for edition, columns in ((2, ["price", "text"]), (3, ["vector", "shelf", "size"])):
        source = rows([3, 201, 202, 599, 600], edition).select(["id", *columns])
        table.merge(source, upsert)
        apply(model, source)
    check(uri, model, 3)
    assert in_order(lance.dataset(uri, version=original).to_table()) == original_rows
    assert in_order(table.scan({"version": original})) == original_rows

    lance.dataset(uri).optimize.optimize_indices()
    check(uri, model, 3)
    lance.dataset(uri).optimize.compact_files()
    source = rows([3, 4, 202], 4).drop_columns(["price", "size"])
    table.merge(source, upsert)
    apply(model, source)
    check(uri, model, 4)

    for call in ("compact", "optimizeIndices", {"cleanup": "PT0S"}):
        table.call(call)
    check(uri, model, 4)
    assert lance.dataset(uri).data_storage_version == file_version
    assert len(lance.dataset(uri).describe_indices()) == 6


@pytest.mark.parametrize("mode", ["AUTO", "REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_an_updated_row_keeps_its_stable_id_and_created_version(java, uri, mode):
    lance.write_dataset(rows(range(6), 0), uri, max_rows_per_file=2, enable_stable_row_ids=True)
    lineage = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]

    def identities():
        found = validated(uri).to_table(columns=lineage).to_pylist()
        return {row["id"]: [row[column] for column in lineage[1:]] for row in found}

    for edition, ids in enumerate(([9, 4, 1], [1, 8, 9, 0], [8, 1, 7, 5]), start=1):
        before = identities()
        version = java.table(uri).merge(rows(ids, edition), [*UPSERT, {"writeMode": mode}])[
            "version"
        ]
        after = identities()
        for i, (row_id, created, updated) in after.items():
            assert [row_id, created] == (before[i][:2] if i in before else [row_id, version])
            assert updated == (version if i in ids else before[i][2])
        assert len({identity[0] for identity in after.values()}) == len(after)


def test_row_lineage_agrees_with_that_of_pylances_own_merge(java, tmp_path):
    ours, theirs = tmp_path / "ours.lance", tmp_path / "theirs.lance"
    random = np.random.default_rng(5)
    lineage = ["id", "_row_created_at_version", "_row_last_updated_at_version"]
    for uri in (ours, theirs):
        lance.write_dataset(
            rows(range(60), 0), uri, max_rows_per_file=7, enable_stable_row_ids=True
        )

    for edition in range(1, 13):
        source = rows(random.choice(60 + 5 * edition, 25, replace=False).tolist(), edition)
        before = validated(ours).to_table(columns=["id", "_rowid"]).to_pylist()
        java.table(ours).merge(source, [*UPSERT, {"writeMode": "REWRITE_ROWS"}])
        merge = lance.dataset(theirs).merge_insert("id")
        merge.when_matched_update_all().when_not_matched_insert_all().execute(source)
        if edition % 4 == 0:
            for uri in (ours, theirs):
                lance.dataset(uri).optimize.compact_files()

        found = [validated(uri).to_table(columns=lineage).sort_by("id") for uri in (ours, theirs)]
        assert found[0] == found[1]
        after = validated(ours).to_table(columns=["id", "_rowid"]).to_pylist()
        assert all(row in after for row in before)


def test_rewriting_a_column_keeps_the_other_indices_whole(java, uri):
    make_table(uri)

    source = rows([3, 201], 1).select(["id", "twice"])
    java.table(uri).merge(source, [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}])

    dataset = validated(uri)
    for index in dataset.describe_indices():
        assert dataset.stats.index_stats(index.name)["num_unindexed_rows"] == 0


def test_a_shallow_clone_changes_without_its_original(java, uri, tmp_path):
    original = lance.write_dataset(rows(range(4), 0), tmp_path / "original", max_rows_per_file=2)
    original.shallow_clone(uri, original.version)

    java.table(uri).merge(rows([0], 1), [*UPSERT, {"writeMode": "REWRITE_ROWS"}])
    java.table(uri).merge(rows([3, 4], 1), [*UPSERT, {"writeMode": "REWRITE_COLUMNS"}])

    assert stored(uri) == pa.concat_tables([rows([0], 1), rows([1, 2], 0), rows([3, 4], 1)])
    assert stored(tmp_path / "original") == rows(range(4), 0)


def test_old_manifest_names_and_metadata_are_kept(java, uri):
    key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
    schema = pa.schema([key, pa.field("v", pa.int64(), metadata={"unit": "m"})], {"owner": "ops"})
    first = pa.table({"id": [1], "v": [10]}, schema)
    lance.write_dataset(first, uri, enable_v2_manifest_paths=False).update_metadata({"team": "a"})

    source = pa.table({"id": [1, 2], "v": [11, 20], "w": [5, 6]})
    java.table(uri).merge(source, [*UPSERT, {"evolveSchema": True}])

    dataset = validated(uri)
    assert stored(uri).to_pydict() == source.to_pydict()
    assert dataset.schema.remove(2).equals(schema, check_metadata=True)
    assert dataset.metadata == {"team": "a"}
    assert (uri / "_versions" / f"{dataset.version}.manifest").exists()


@pytest.mark.parametrize("rival", ["append", "update", "delete", "compact", "index", "restore"])
@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_pylance_commits_while_a_merge_runs(java, uri, rival, mode):
    dataset = lance.write_dataset(rows(range(6), 0), uri, max_rows_per_file=2)
    dataset.delete("id = 2")
    action = {
        "append": lambda: dataset.insert(rows([9], 1)),
        "update": lambda: dataset.update({"price": "-1"}, "id IN (0, 3)"),
        "delete": lambda: dataset.delete("id IN (1, 3)"),
        "compact": dataset.optimize.compact_files,
        "index": lambda: dataset.create_scalar_index("price", "BTREE"),
        "restore": lambda: dataset.checkout_version(1).restore(),
    }[rival]
    model = {}

    def commit_first():
        action()
        lance.dataset(uri).cleanup_old_versions(timedelta(0))
        apply(model, stored(uri))

    source = rows([0, 1, 2, 9], 2)
    result = java.table(uri).merge(
        source, [*UPSERT, {"writeMode": mode}], before_commit=commit_first
    )

    assert result["numInsertedRows"] == len({0, 1, 2, 9} - model.keys())
    apply(model, source)
    assert stored(uri).to_pylist() == [model[i] for i in sorted(model)]
    assert in_order(validated(uri).to_table(filter="price >= 2000")) == source
