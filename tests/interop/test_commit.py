"""Other tools remove things, and stores misbehave, between our read and our commit."""

import os
import shutil
import uuid
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from harness import s3
from harness.checks import stored
from harness.java import ADD, UPSERT, JavaError
from harness.proxy import proxied

needs_s3 = pytest.mark.skipif(s3.ENDPOINT_VARIABLE not in os.environ, reason="no S3 server")


def rows(*pairs):
    return pa.table({"id": [key for key, _ in pairs], "v": [value for _, value in pairs]})


BASE = rows((1, 10), (2, 20))
CHANGES = rows((2, 21), (3, 30))


@pytest.fixture
def table(java, uri):
    lance.write_dataset(BASE, uri)
    return java.table(uri)


def test_a_removed_table_is_not_brought_back(table, uri):
    with pytest.raises(JavaError) as failure:
        table.merge(CHANGES, before_commit=lambda: shutil.rmtree(uri))

    assert failure.value.kind == "TableNotFoundException"
    assert not list(uri.rglob("*.manifest"))


@pytest.mark.parametrize("versions", [1, 2, 3])
@pytest.mark.parametrize(("calls", "value"), [(UPSERT, 21), (ADD, 28)])
@pytest.mark.parametrize("keeps_data", [False, True])
def test_a_table_written_anew_gets_a_new_run(table, uri, versions, calls, value, keeps_data):
    def replace():
        shutil.rmtree(uri / "_versions" if keeps_data else uri)
        for _ in range(versions):
            lance.write_dataset(rows((9, 90), (8, 80), (2, 7)), uri, mode="overwrite")

    table.merge(CHANGES, calls, before_commit=replace)

    assert stored(uri) == rows((2, value), (3, 30), (8, 80), (9, 90))


def clean_up_unverified(uri):
    before = set((uri / "data").iterdir())
    lance.dataset(uri).cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert before - set((uri / "data").iterdir())


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_files_that_a_cleanup_took_are_written_again(table, uri, mode):
    def disturb():
        lance.dataset(uri).update_config({"touched": "yes"})
        clean_up_unverified(uri)

    result = table.merge(CHANGES, [*UPSERT, {"writeMode": mode}], before_commit=disturb)

    assert result["numAttempts"] > 1
    assert stored(uri) == rows((1, 10), (2, 21), (3, 30))


def test_a_removed_file_is_named_if_there_is_no_retry(table, uri):
    old = set((uri / "data").iterdir())
    removed = []

    def remove():
        removed.extend(set((uri / "data").iterdir()) - old)
        removed[0].unlink()

    with pytest.raises(JavaError, match="was removed before its commit") as failure:
        table.merge(CHANGES, [*UPSERT, {"conflictRetries": 0}], before_commit=remove)

    assert removed[0].name in str(failure.value)
    assert stored(uri) == BASE


def overtake_and_clean_up(uri, storage=None):
    for key in (8, 9):
        lance.dataset(uri, storage_options=storage).insert(rows((key, 0)))
    lance.dataset(uri, storage_options=storage).cleanup_old_versions(timedelta(0))


def test_a_number_that_cleanup_freed_is_not_used(table, uri):
    def as_a_writer_without_hints():
        hint = uri / "_versions/latest_version_hint.json"
        stale = hint.read_bytes()
        overtake_and_clean_up(uri)
        hint.write_bytes(stale)

    assert table.merge(CHANGES, before_commit=as_a_writer_without_hints)["version"] == 4
    assert stored(uri) == rows((1, 10), (2, 21), (3, 30), (8, 0), (9, 0))


@pytest.fixture
def remote():
    uri = f"s3://{s3.BUCKET}/{uuid.uuid4()}/table.lance"
    lance.write_dataset(BASE, uri, storage_options=s3.storage_options())
    return uri


def on_manifests(*actions):
    """A hook that gives each manifest's PUT to the next action, while there are any."""
    left = list(actions)

    def hook(method, path):
        return left.pop(0)() if method == "PUT" and path.endswith(".manifest") and left else None

    return hook


@needs_s3
@pytest.mark.parametrize("tagged", [False, True])
def test_a_manifest_that_lands_on_a_freed_number_is_no_success(java, remote, tagged):
    direct = s3.storage_options()
    if tagged:
        lance.dataset(remote, storage_options=direct).tags.create("first", 1)

    def delay():
        for key in (8, 9):
            lance.dataset(remote, storage_options=direct).insert(rows((key, 0)))
        lance.dataset(remote, storage_options=direct).cleanup_old_versions(
            timedelta(0), error_if_tagged_old_versions=False
        )

    with proxied(on_manifests(delay)) as storage, pytest.raises(JavaError) as failure:
        java.table(remote, storage).merge(CHANGES)

    assert failure.value.kind == "CommitStateUnknownException"
    assert stored(remote, direct) == rows((1, 10), (2, 20), (8, 0), (9, 0))


@needs_s3
@pytest.mark.parametrize("times", [1, 3])
def test_a_conflict_without_a_winner_is_sent_again(java, remote, times):
    with proxied(on_manifests(*[lambda: 409] * times)) as storage:
        result = java.table(remote, storage).merge(CHANGES, ADD)

    assert (result["version"], result["numAttempts"]) == (2, 1)
    assert stored(remote, s3.storage_options()) == rows((1, 10), (2, 41), (3, 30))


@needs_s3
@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_manifest_is_a_storage_failure(java, remote, status):
    hook = on_manifests(*[lambda: status] * 10)
    with proxied(hook) as storage, pytest.raises(JavaError, match=str(status)) as failure:
        java.table(remote, storage).merge(CHANGES)

    assert failure.value.kind == "StorageException"
    assert stored(remote, s3.storage_options()) == BASE
