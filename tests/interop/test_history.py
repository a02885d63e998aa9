"""Commit properties, history, states, expectVersion and restore, beside pylance."""

import json
import shutil
from datetime import datetime, timedelta

import lance
import pyarrow as pa
import pytest
from harness.checks import files, in_order, stored, validated
from harness.fixtures import FIXTURES
from harness.java import ADD, UPSERT, JavaError


def rows(*pairs):
    return pa.table({"id": [key for key, _ in pairs], "v": [value for _, value in pairs]})


def pairs(uri):
    return list(zip(*stored(uri).to_pydict().values(), strict=True))


def create(uri, **options):
    start = rows((1, 10), (2, 20), (3, 30), (4, 40))
    return lance.write_dataset(start, uri, max_rows_per_file=2, **options)


def copy_of(name, uri):
    shutil.copytree(FIXTURES / name, uri)
    return uri


def operations(table):
    return [commit["operation"] for commit in reversed(table.call("history"))]


def fails(uri, kind, pattern, call):
    before = files(uri)
    with pytest.raises(JavaError, match=pattern) as failure:
        call()
    assert failure.value.kind == kind
    assert files(uri) == before


def test_each_call_records_its_name_counts_and_properties(java, uri):
    create(uri)
    table, own = java.table(uri), {"commitProperties": {"job": "é\n7"}}

    table.merge(rows((1, 11), (5, 50), (6, 60)), [*UPSERT, own])
    table.insert(rows((7, 70)), [own])
    table.update({"v": "v + 1"}, "id < 3", own)
    table.delete("id > 4", own)
    table.insert(rows((8, 80)), ["overwrite", own])

    expected = [
        ("MERGE", 2, 1, 0),
        ("INSERT", 1, 0, 0),
        ("UPDATE", 0, 2, 0),
        ("DELETE", 0, 0, 3),
        ("OVERWRITE", 1, 0, 4),
    ]
    history, dataset = table.call("history")[::-1], validated(uri)
    for commit, (name, *counts) in zip(history[1:], expected, strict=True):
        properties = dataset.read_transaction(commit["version"]).transaction_properties
        assert (commit["operation"], commit["properties"]) == (name, properties)
        assert properties["job"] == "é\n7"
        kinds = ("inserted", "updated", "deleted")
        assert [int(properties[f"lance-merge.{kind}"]) for kind in kinds] == counts
    for commit, version in zip(history, dataset.versions(), strict=True):
        assert commit["version"] == version["version"]
        lag = datetime.fromisoformat(commit["timestamp"]) - version["timestamp"].astimezone()
        assert abs(lag) < timedelta(milliseconds=1)


def test_the_counts_are_those_after_a_lost_race(java, uri):
    dataset = create(uri)
    table = java.table(uri)

    table.merge(rows((5, 50)), before_commit=lambda: dataset.insert(rows((5, 0))))

    properties = table.call("history")[0]["properties"]
    assert (properties["lance-merge.inserted"], properties["lance-merge.updated"]) == ("0", "1")


def test_the_commits_of_other_tools_are_listed_until_a_cleanup(java, uri):
    dataset = create(uri, transaction_properties={"by": "pylance"})
    dataset.insert(rows((5, 50)))
    dataset.update({"v": "0"}, "id = 1")
    dataset.delete("id = 2")
    dataset.optimize.compact_files()
    dataset.create_scalar_index("id", "BTREE")
    dataset.add_columns({"w": "v + 1"})
    dataset.update_metadata({"owner": "x"})
    dataset.checkout_version(2).restore()
    table = java.table(uri)

    assert " ".join(operations(table)) == (
        "CREATE INSERT UPDATE DELETE RESERVE_FRAGMENTS COMPACT INDEX ALTER_COLUMNS CONFIGURE"
        " RESTORE"
    )
    assert table.call("history")[-1]["properties"] == {"by": "pylance"}
    assert table.call("history")[0]["properties"] == {"lance-merge.restored": "2"}
    validated(uri).cleanup_old_versions(timedelta(0))
    assert operations(table) == ["RESTORE"]


def test_a_version_without_its_transaction_file_is_listed(java, uri):
    table = java.table(copy_of("legacy-text-index.lance", uri))
    assert operations(table)[-1] == "DELETE"

    shutil.rmtree(uri / "_transactions")

    assert operations(table) == ["UNKNOWN"] * len(lance.dataset(uri).versions())


def test_a_table_of_the_first_release_has_a_history_and_can_be_restored(java, uri):
    table = java.table(copy_of("marker.lance", uri))
    assert operations(table) == ["CREATE", "INSERT"]
    assert table.call({"lastState": "orders-cdc"}) == {}

    table.merge(rows((1, 5)), [*ADD, {"idempotent": ["orders-cdc", 43, {"at": "1"}]}])
    table.call({"restore": 2})

    assert table.call({"lastCommitted": "orders-cdc"}) == 42
    assert table.call({"lastState": "orders-cdc"}) == {}
    assert pairs(uri) == [(1, 10), (2, 20)]


STATE = {"orders/0": "17", 'a "b"\n': "é"}


def write_state_fixture(java, uri):
    lance.write_dataset(pa.table({"id": [1], "v": pa.array([10], pa.int32())}), uri)
    calls = [
        *UPSERT,
        {"widenTypes": True},
        {"idempotent": ["orders-cdc", 42, STATE]},
        {"commitProperties": {"job": "nightly"}},
    ]
    java.table(uri).merge(rows((2, 20)), calls)


def test_states_and_properties_keep_their_stored_form(java, uri):
    write_state_fixture(java, uri)

    for location in (uri, FIXTURES / "state.lance"):
        table, metadata = java.table(location), validated(location).metadata
        assert table.call({"lastState": "orders-cdc"}) == STATE
        state = json.loads(metadata.pop("lance-merge.state.orders-cdc"))
        assert state == {"version": 42, "state": STATE}
        assert metadata == {"lance-merge.txn.orders-cdc": "42"}
        assert table.call("history")[0]["properties"] == {
            "job": "nightly",
            "lance-merge.operation": "MERGE",
            "lance-merge.inserted": "1",
            "lance-merge.updated": "0",
            "lance-merge.deleted": "0",
            "lance-merge.keys": '["id"]',
            "lance-merge.txn.orders-cdc": "42",
        }
        assert in_order(table.scan()) == stored(location) == rows((1, 10), (2, 20))


def test_a_state_outlives_maintenance_but_not_its_marker(java, uri):
    table = java.table(copy_of("state.lance", uri))
    validated(uri).optimize.compact_files()
    validated(uri).cleanup_old_versions(timedelta(0))
    assert table.call({"lastState": "orders-cdc"}) == STATE

    validated(uri).update_metadata({"lance-merge.txn.orders-cdc": "43"})
    assert table.call({"lastState": "orders-cdc"}) == {}

    validated(uri).update_metadata({"lance-merge.state.orders-cdc": "[]"})
    call = {"lastState": "orders-cdc"}
    fails(uri, "UnsupportedTableException", "is not a state", lambda: table.call(call))


CHANGES = {
    "append": lambda dataset: dataset.insert(rows((9, 90))),
    "delete": lambda dataset: dataset.delete("id = 4"),
    "update": lambda dataset: dataset.update({"v": "0"}, "id = 4"),
    "add": lambda dataset: dataset.add_columns(pa.field("w", pa.int8())),
    "rename": lambda dataset: dataset.alter_columns({"path": "v", "name": "V"}),
    "restore": lambda dataset: dataset.checkout_version(1).restore(),
}


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_expect_version_fails_after_any_change(java, uri, change, racing):
    create(uri).delete("id = 3")
    table, after = java.table(uri), []

    def rival():
        CHANGES[change](lance.dataset(uri))
        lance.dataset(uri).optimize.compact_files()
        after.append(validated(uri).version)

    if not racing:
        rival()
    with pytest.raises(JavaError, match="expectVersion is 2, but version 3") as failure:
        table.merge(rows((1, 5)), [*ADD, {"expectVersion": 2}], before_commit=racing and rival)

    assert failure.value.kind == "CommitConflictException"
    assert [validated(uri).version] == after


@pytest.mark.parametrize("stable", [False, True])
def test_expect_version_passes_over_maintenance(java, uri, stable):
    create(uri, enable_stable_row_ids=stable).delete("id = 3")
    table, other = java.table(uri), java.table(f"file://{uri}")
    other.call({"createIndex": ["id"]})
    other.insert(rows((1, 1)).slice(0, 0), [{"idempotent": ["feed", 1]}])

    def rival():
        dataset = lance.dataset(uri)
        dataset.optimize.compact_files()
        dataset.create_scalar_index("v", "BITMAP")
        dataset.optimize.optimize_indices()
        dataset.update_metadata({"owner": "x"})

    result = table.merge(rows((1, 5), (7, 70)), [*ADD, {"expectVersion": 2}], before_commit=rival)
    for call in ("compact", "optimizeIndices", "purgeDeleted"):
        other.call(call)
    table.delete("id = 2", {"expectVersion": result["version"]})

    assert result["numAttempts"] == 2
    assert pairs(uri) == [(1, 15), (4, 40), (7, 70)]


def test_expect_version_does_not_guess_what_a_cleanup_has_removed(java, uri):
    dataset = create(uri)
    dataset.delete("id = 1")
    dataset.create_scalar_index("id", "BTREE")
    dataset.cleanup_old_versions(timedelta(0))
    table = java.table(uri)

    def expect(version):
        return lambda: table.insert(rows((5, 50)), [{"expectVersion": version}])

    fails(uri, "CommitConflictException", "a cleanup has removed", expect(1))
    fails(uri, "InvalidInputException", "latest version is 3", expect(4))
    assert expect(2)()["version"] == 4


@pytest.mark.parametrize("stable", [False, True])
def test_a_restore_brings_back_a_whole_version_without_copying(java, uri, stable):
    create(uri, enable_stable_row_ids=stable).create_scalar_index("id", "BTREE")
    table = java.table(uri)
    good = table.merge(rows((1, 1)), [*ADD, {"idempotent": ["feed", 1, {"at": "a"}]}])["version"]
    wider = rows((2, 2), (5, 5)).append_column("w", pa.array(["x", "y"]))
    table.merge(wider, [*UPSERT, {"evolveSchema": True}, {"idempotent": ["feed", 2, {"at": "b"}]}])
    table.call("compact")
    undone = validated(uri)
    before = files(uri / "data")

    assert table.call({"restore": good}) == undone.version + 1

    now, then = validated(uri), lance.dataset(uri, version=good)
    assert now.to_table(with_row_id=True) == then.to_table(with_row_id=True)
    assert now.metadata == then.metadata
    assert now.stats.index_stats("id_idx") == then.stats.index_stats("id_idx")
    assert table.call({"lastState": "feed"}) == {"at": "a"}
    assert files(uri / "data") == before
    table.insert(rows((6, 60)))
    new = validated(uri).to_table(filter="id = 6", with_row_id=True)["_rowid"][0]
    assert new not in undone.to_table(with_row_id=True)["_rowid"]
    table.call({"cleanup": "PT0S"})
    assert pairs(uri) == [(1, 11), (2, 20), (3, 30), (4, 40), (6, 60)]


@pytest.mark.parametrize("speed_up", ["summaries", "index"])
@pytest.mark.parametrize("stable", [False, True])
def test_an_open_table_merges_rightly_back_and_forth(java, uri, stable, speed_up):
    create(uri, enable_stable_row_ids=stable).create_scalar_index("id", "BTREE")
    table, states = java.table(uri), {2: dict(pairs(uri))}
    java.request("setProperties", properties={f"lancemerge.tuning.{speed_up}": "true"})
    try:
        for step in range(8):
            version = sorted(states)[step * 5 % len(states)]
            table.call({"restore": version})
            source = {step % 4 + 1: 1, 5 + step % 3: 100}
            table.merge(rows(*source.items()), ADD)
            table.call("compact" if step % 3 == 1 else "optimizeIndices")
            expected = dict(states[version])
            expected.update({key: expected.get(key, 0) + add for key, add in source.items()})
            assert pairs(uri) == sorted(expected.items())
            assert in_order(table.scan({"filter": "id > 0"})) == stored(uri)
            states[table.call("version")] = expected
    finally:
        java.request("setProperties", properties={f"lancemerge.tuning.{speed_up}": None})


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (UPSERT, [(1, 1), (2, 2), (3, 30), (4, 40), (5, 5)]),
        (ADD, [(1, 11), (2, 22), (3, 30), (4, 40), (5, 5)]),
        ([*ADD, {"writeMode": "REWRITE_COLUMNS"}], [(1, 11), (2, 22), (3, 30), (4, 40), (5, 5)]),
        ([*ADD, "whenNotMatchedBySourceDelete"], [(1, 11), (2, 22), (5, 5)]),
    ],
)
def test_a_merge_that_loses_to_a_restore_acts_on_the_restored_rows(
    java, uri, calls, expected, stable
):
    dataset = create(uri, enable_stable_row_ids=stable)
    dataset.delete("id IN (1, 3)")
    dataset.insert(rows((5, 50)))
    restore = lance.dataset(uri, version=1).restore

    java.table(uri).merge(rows((1, 1), (2, 2), (5, 5)), calls, before_commit=restore)

    assert pairs(uri) == expected


def test_a_version_that_is_not_whole_is_not_restored(java, uri):
    create(uri).delete("id = 1")
    table = java.table(uri)
    table.call({"cleanup": "PT0S"})
    old = files(uri / "data")
    table.insert(rows((5, 50)), ["overwrite"])
    old[0].unlink()

    for version, kind, pattern in [
        (1, "InvalidInputException", "version 1: a cleanup has removed it"),
        (2, "StorageException", f"version 2.*{old[0].name} is gone"),
        (4, "InvalidInputException", "run from 1 to 3"),
    ]:
        fails(uri, kind, pattern, lambda version=version: table.call({"restore": version}))
