"""changes(after, upTo), checked against the versions as pylance reads them."""

import shutil
from collections import Counter
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from harness.fixtures import FIXTURES
from harness.java import UPSERT, JavaError

either_ids = pytest.mark.parametrize("stable", [False, True])
KINDS = ["delete", "update_preimage", "update_postimage", "insert"]
ADDED = ["_commit_version", "_change_type"]


def rows(ids, value):
    return pa.table({"id": ids, "v": [value] * len(ids), "t": [f"text {i}" for i in ids]})


def start(java, uri, stable, count=12):
    lance.write_dataset(
        rows(range(count), 0), uri, max_rows_per_file=4, enable_stable_row_ids=stable
    )
    return java.table(uri)


def listed(changes, *columns):
    """Each change as its type and some values, in a fixed order."""
    found = [(row["_change_type"], *map(row.get, columns)) for row in changes.to_pylist()]
    return sorted(found, key=lambda row: (KINDS.index(row[0]), row[1]))


def last(table, *columns):
    version = table.call("version")
    return listed(table.changes(version - 1, version), *columns)


def updates(*ids):
    return [(kind, i) for kind in KINDS[1:3] for i in ids]


def check_applies(table, after, up_to):
    """Applying the changes, in their order, to the one version gives the other."""
    names = lance.dataset(table.uri, up_to).schema.names

    def key(row):
        return repr([row.get(name) for name in names])

    def held(version):
        stored = lance.dataset(table.uri, version).to_table().to_pylist() if version else []
        return Counter(map(key, stored))

    state, changes = held(after), table.changes(after, up_to)
    assert changes.schema.names == names + ADDED
    order = []
    for row in changes.to_pylist():
        order.append((row["_commit_version"], KINDS.index(row["_change_type"])))
        state[key(row)] += 1 if row["_change_type"] in KINDS[2:] else -1
        assert state[key(row)] >= 0, (after, up_to, row)
    assert order == sorted(order)
    assert all(after < version <= up_to for version, _ in order)
    assert +state == held(up_to), (after, up_to)


def check_history(table):
    latest = table.call("version")
    for version in range(1, latest + 1):
        check_applies(table, version - 1, version)
    for after in (0, 1, latest // 2, latest):
        check_applies(table, after, latest)


@either_ids
@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_a_merge_shows_its_inserts_updates_and_deletes(java, uri, stable, mode):
    table = start(java, uri, stable)
    source = pa.table({"id": [20, 9, 5, 1], "v": [7, 7, -1, 7]})

    table.merge(source, [{"whenMatchedDelete": "source.v < 0"}, *UPSERT, {"writeMode": mode}])

    assert last(table, "id", "v", "t") == [
        ("delete", 5, 0, "text 5"),
        ("update_preimage", 1, 0, "text 1"),
        ("update_preimage", 9, 0, "text 9"),
        ("update_postimage", 1, 7, "text 1"),
        ("update_postimage", 9, 7, "text 9"),
        ("insert", 20, 7, None),
    ]


@either_ids
def test_upserts_and_statements_show_as_updates(java, uri, stable):
    table = start(java, uri, stable)

    table.merge(rows([30, 2, 6], 1), on=["t", "id"])
    assert last(table, "id") == [*updates(2, 6), ("insert", 30)]
    table.update({"id": "id + 100"}, "id = 3")
    assert last(table, "id") == [("update_preimage", 3), ("update_postimage", 103)]
    table.delete("id BETWEEN 8 AND 11")
    assert last(table, "id") == [("delete", i) for i in range(8, 12)]
    table.insert(rows([0], 5), ["overwrite"])
    assert Counter(kind for (kind, _) in last(table, "id")) == {"delete": 9, "insert": 1}
    check_history(table)


@either_ids
def test_maintenance_is_no_change(java, uri, stable):
    table = start(java, uri, stable)
    table.merge(rows([1, 20], 1))
    table.delete("id = 7")
    before = table.call("version")

    for call in [{"createIndex": ["id"]}, "purgeDeleted", "compact", "optimizeIndices"]:
        table.call(call)

    assert len(lance.dataset(uri).get_fragments()) == 1
    assert table.changes(before, table.call("version")).num_rows == 0


@either_ids
def test_a_restore_shows_only_the_rows_that_differ(java, uri, stable):
    table = start(java, uri, stable)
    table.merge(rows([1, 20], 1))
    table.delete("id = 7")
    table.call("compact")

    table.call({"restore": 1})

    if stable:
        assert last(table, "id") == [("delete", 20), *updates(1), ("insert", 7)]
    else:
        assert last(table, "id") == [("delete", 1), ("delete", 20), ("insert", 1), ("insert", 7)]
    check_history(table)


@either_ids
def test_the_commits_of_pylance_apply(java, uri, stable):
    table, dataset = start(java, uri, stable), lance.dataset(uri)

    dataset.update({"v": "5"}, "id = 2")
    assert last(table, "id") == (updates(2) if stable else [("delete", 2), ("insert", 2)])
    dataset.insert(rows([20, 20, 20], 1))
    dataset.delete("id < 2")
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge.execute(rows([5, 30], 2))
    dataset.create_scalar_index("id", "BTREE")
    dataset.merge_insert("id").when_matched_update_all().execute(pa.table({"id": [6], "v": [3]}))
    assert {i for (_, i) in last(table, "id")} == {6}
    dataset.optimize.compact_files()
    dataset.add_columns({"w": "nullif(v, 0)"})
    assert {i for (_, i) in last(table, "id")} == {2, 5, 6, 20, 30}
    dataset.drop_columns(["t"])
    assert last(table, "id") == []
    dataset.alter_columns({"path": "v", "data_type": pa.int32()})
    assert last(table, "id") == []
    dataset.checkout_version(3).restore()
    lance.write_dataset(rows([2, 3], 9), uri, mode="overwrite")

    check_history(table)


def test_rows_come_under_the_last_names_of_their_columns(java, uri):
    nested = pa.table({"id": [1, 2], "a": [10, 20], "b": ["x", "y"], "s": [{"c": 1}, {"c": 2}]})
    dataset = lance.write_dataset(nested, uri)
    dataset.delete("id = 1")
    dataset.drop_columns(["b"])
    dataset.alter_columns({"path": "a", "name": "b"}, {"path": "s.c", "name": "d"})

    changes = java.table(uri).changes(1, dataset.version)

    assert changes.to_pylist() == [
        {"id": 1, "b": 10, "s": {"d": 1}, "_commit_version": 2, "_change_type": "delete"}
    ]


def test_a_restore_that_undoes_a_rename_and_a_compaction_changes_no_row(java, uri):
    table, dataset = start(java, uri, False), lance.dataset(uri)
    dataset.alter_columns({"path": "v", "name": "w"})
    dataset.alter_columns({"path": "w", "data_type": pa.int32()})
    dataset.optimize.compact_files()
    changed = dataset.version

    for version in (1, changed, 2):
        table.call({"restore": version})
        assert last(table, "id") == []


def test_a_column_that_is_dropped_added_and_restored(java, uri):
    table, dataset = start(java, uri, False, count=2), lance.dataset(uri)
    dataset.drop_columns(["t"])
    dataset.add_columns(pa.field("t", pa.string()))
    dataset.checkout_version(1).restore()

    assert last(table, "id") == updates(0, 1)
    check_history(table)


@either_ids
def test_added_and_widened_columns_change_only_the_merged_rows(java, uri, stable):
    narrow = pa.table({"id": pa.array(range(8), pa.int32()), "v": pa.array([1] * 8, pa.int32())})
    lance.write_dataset(narrow, uri, max_rows_per_file=4, enable_stable_row_ids=stable)
    table, large = java.table(uri), 2**40
    source = pa.table({"id": [3, large], "v": [large, 0], "new": ["a", "b"]})

    table.merge(source, [*UPSERT, {"widenTypes": True}, {"evolveSchema": True}])

    assert last(table, "id", "v", "new") == [
        ("update_preimage", 3, 1, None),
        ("update_postimage", 3, large, "a"),
        ("insert", large, 0, "b"),
    ]
    table.call({"restore": 1})
    assert ("delete", large) in last(table, "id")
    check_history(table)


def test_values_that_the_last_type_cannot_hold_are_null(java, uri):
    lance.write_dataset(pa.table({"id": [1, 2], "a": ["x", "y"], "b": [1.0, 1.5]}), uri)
    lance.write_dataset(pa.table({"id": [3], "a": [4], "b": [5]}), uri, mode="overwrite")

    assert last(java.table(uri), "id", "a", "b") == [
        ("delete", 1, None, 1),
        ("delete", 2, None, None),
        ("insert", 3, 4, 5),
    ]


def test_nested_values_json_and_blobs(java, uri):
    blob = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    values = pa.table(
        {
            "id": [1, 2],
            "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int64())),
            "list": [[{"x": 1.5}], []],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "json": pa.array(['{"a":1}', "[]"], pa.json_()),
        }
    )
    lance.write_dataset(values, uri, max_rows_per_file=1, data_storage_version="2.2")
    with_blobs = pa.table([[1, 2], [b"one", b"two"]], pa.schema([("id", pa.int64()), blob]))
    other = uri.with_name("blobs.lance")
    lance.write_dataset(with_blobs, other, max_rows_per_file=1, data_storage_version="2.1")

    for path, expected in [(uri, values), (other, with_blobs)]:
        table = java.table(path)
        table.call("compact")
        table.delete("id = 1")
        table.call({"restore": 1})
        changes = table.changes(1, table.call("version"))

        assert listed(changes, "id") == [("delete", 1), ("insert", 1)]
        assert changes.drop_columns(ADDED).to_pylist() == expected.to_pylist()[:1] * 2


def test_columns_filter_parameters_and_limit(java, uri):
    table = start(java, uri, False)
    table.merge(rows([1, 2, 20], 1))
    table.merge(rows([2, 21], 2))
    calls = [
        {"columns": ["_commit_version", "id"]},
        {"filter": "_change_type IN ('insert', 'update_postimage') AND t <> $text"},
        {"parameter": ["text", "text 1"]},
    ]

    assert [tuple(row.values()) for row in table.changes(1, 3, *calls).to_pylist()] == [
        (2, 2),
        (2, 20),
        (3, 2),
        (3, 21),
    ]
    assert table.changes(1, 3, *calls, {"limit": 3})["id"].to_pylist() == [2, 20, 2]


def test_a_change_of_many_batches(java, uri):
    lance.write_dataset(rows(range(90_000), 0), uri, max_rows_per_file=40_000)
    table = java.table(uri)
    table.merge(rows(range(100_000, 20_000, -1), 1))

    changes = table.changes(1, 2, {"columns": ["id", "_change_type"]})

    assert listed(changes, "id") == updates(*range(20_001, 90_000)) + [
        ("insert", i) for i in range(90_000, 100_001)
    ]


@either_ids
def test_only_the_changed_fragments_are_read(java, uri, stable):
    start(java, uri, stable).merge(rows([1, 20], 1))
    for fragment in lance.dataset(uri, 1).get_fragments()[1:]:
        (uri / "data" / fragment.data_files()[0].path).unlink()

    assert last(java.table(uri), "id") == [*updates(1), ("insert", 20)]


@pytest.mark.parametrize("name", ["marker", "indexed-key", "indexed-value", "legacy-text-index"])
def test_tables_of_earlier_releases(java, uri, name):
    shutil.copytree(FIXTURES / f"{name}.lance", uri)
    table, kept = java.table(uri), [own["version"] for own in lance.dataset(uri).versions()]

    table.update({"id": "id + 1000"}, "id IN (1, 21)")

    assert [kind for kind, _ in last(table, "id")] == KINDS[1:3]
    for after in [0, *kept] if kept[0] == 1 else kept:
        check_applies(table, after, kept[-1] + 1)


def test_a_version_that_cleanup_removed_is_named(java, uri):
    table = start(java, uri, False)
    for value in (1, 2, 3):
        table.merge(rows([1], value))
    assert table.changes(1, 4).num_rows == 6
    lance.dataset(uri).tags.create("kept", 1)
    lance.dataset(uri).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)

    for after in (1, 3):
        with pytest.raises(JavaError, match="a cleanup has removed version 3") as raised:
            table.changes(after, 4)
        assert raised.value.kind == "InvalidInputException"
    assert table.changes(4, 4).num_rows == 0


@pytest.mark.parametrize(
    ("after", "up_to", "calls", "message"),
    [
        (2, 1, [], "the earlier version first"),
        (1, 2, [], "there is no version 2"),
        (0, 1, [{"columns": ["nope"]}], "nope"),
        (0, 1, [{"filter": "nope = 1"}], "nope"),
    ],
)
def test_bad_arguments_are_refused(java, uri, after, up_to, calls, message):
    with pytest.raises(JavaError, match=message) as raised:
        start(java, uri, False).changes(after, up_to, *calls)
    assert raised.value.kind == "InvalidInputException"
