"""Tables and source files on S3. Run under scripts/with-s3."""

import io
import os
import uuid

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import s3
from harness.checks import stored
from harness.java import ADD, UPSERT, Java, JavaError, Source, write_arrow
from lance.file import LanceFileReader

pytestmark = pytest.mark.skipif(s3.ENDPOINT_VARIABLE not in os.environ, reason="no S3 server")

BASE = pa.table({"id": [1, 2], "v": [10, 20]})
CHANGES = pa.table({"id": [2, 3], "v": [21, 30]})
MERGED = pa.table({"id": [1, 2, 3], "v": [10, 21, 30]})


@pytest.fixture
def prefix():
    return f"s3://{s3.BUCKET}/{uuid.uuid4()}"


@pytest.fixture
def table(java, prefix):
    table = java.table(f"{prefix}/table.lance", s3.storage_options()).create(BASE.schema)
    table.insert(BASE)
    return table


def upload(uri, data):
    assert s3.put(uri.replace("s3:/", os.environ[s3.ENDPOINT_VARIABLE]), data) == 200


def parquet(rows):
    pq.write_table(rows, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_a_table_is_merged_and_maintained(table, mode):
    table.merge(CHANGES, [*UPSERT, {"writeMode": mode}, {"idempotent": ["feed", 1]}])
    table.call("compact")
    table.call({"cleanup": "PT0S"})

    assert stored(table.uri, table.storage) == MERGED
    assert table.scan().sort_by("id") == MERGED
    assert table.call({"lastCommitted": "feed"}) == 1


def test_an_indexed_key_is_widened_and_restored(java, prefix):
    narrow = BASE.cast(pa.schema([("id", pa.int32()), ("v", pa.int32())]))
    table = java.table(f"{prefix}/table.lance", s3.storage_options()).create(narrow.schema)
    table.insert(narrow)
    table.call({"createIndex": ["id"]})

    table.merge(CHANGES, [*UPSERT, {"widenTypes": True}, {"expectVersion": 2}])
    assert stored(table.uri, table.storage) == MERGED
    assert table.scan({"filter": "id = 1"}) == MERGED.slice(0, 1)

    table.call({"restore": 3})
    assert [own["operation"] for own in table.call("history")[:2]] == ["RESTORE", "MERGE"]
    table.call({"cleanup": "PT0S"})
    assert stored(table.uri, table.storage) == narrow
    with pytest.raises(JavaError, match="a cleanup has removed it"):
        table.call({"restore": 4})


def test_a_race_with_pylance_is_lost_and_retried(table):
    def append():
        lance.dataset(table.uri, storage_options=table.storage).insert(
            pa.table({"id": [3], "v": [1]})
        )

    assert table.merge(CHANGES, ADD, before_commit=append)["numAttempts"] == 2
    assert stored(table.uri, table.storage)["v"].to_pylist() == [10, 41, 31]


@pytest.mark.parametrize("local_table", [False, True])
@pytest.mark.parametrize("kind", ["PARQUET", "ARROW_FILES", "LANCE"])
def test_sources_are_read_with_the_storage_options(table, prefix, uri, kind, local_table):
    if local_table:
        lance.write_dataset(BASE, uri)
        table = table.java.table(uri, table.storage)
    if kind == "LANCE":
        lance.write_dataset(CHANGES, f"{prefix}/source", storage_options=table.storage)
    else:
        for i in range(2):
            part = CHANGES.slice(i, 1)
            arrow = write_arrow(uri.with_name("part"), part).read_bytes()
            upload(f"{prefix}/source/part-{i}", parquet(part) if kind == "PARQUET" else arrow)
        upload(f"{prefix}/source/_SUCCESS", b"")

    table.merge(Source(kind, [f"{prefix}/source"]))

    assert table.scan().sort_by("id") == MERGED


@pytest.mark.parametrize("name", ["missing.parquet", "cut.parquet"])
def test_a_bad_source_object_is_named(table, prefix, name):
    upload(f"{prefix}/cut.parquet", parquet(CHANGES)[:-10])

    with pytest.raises(JavaError, match=f"SourceException.*{name}"):
        table.merge(Source("PARQUET", [f"{prefix}/{name}"]))


def test_a_missing_table_and_an_existing_one_are_told_apart(table, prefix):
    with pytest.raises(JavaError, match="TableNotFoundException"):
        table.java.table(f"{prefix}/other.lance", table.storage).call("version")
    with pytest.raises(JavaError, match=r"InvalidInputException.*exists"):
        table.create(BASE.schema)


def test_no_secret_reaches_a_message_or_the_log(table, prefix, tmp_path):
    wrong = table.storage | {
        "aws_secret_access_key": "wrong-secret",
        "aws_session_token": "token-77",
    }
    log = tmp_path / "log"
    flags = [f"-Dorg.slf4j.simpleLogger.{f}" for f in ("defaultLogLevel=trace", f"logFile={log}")]
    upload(f"{prefix}/a.parquet", parquet(CHANGES))
    source = Source("PARQUET", [f"{prefix}/a.parquet"])

    with Java(flags) as java:
        with pytest.raises(JavaError, match="StorageException") as denied:
            java.table(table.uri, wrong).call("version")
        verbose = java.table(table.uri, table.storage)
        with pytest.raises(JavaError) as missing:
            verbose.merge(Source("LANCE", [f"{prefix}/none"]))
        texts = [denied.value, missing.value, verbose.request("describe"), verbose.explain(source)]
        verbose.merge(source)

    assert "lance" in log.read_text()
    for secret in (s3.SECRET, "wrong-secret", "token-77"):
        assert not [text for text in [*texts, log.read_text()] if secret in str(text)]


def test_changes_are_read_and_a_purge_removes_unused_files(table):
    table.call({"createIndex": ["id"]})
    version = table.merge(CHANGES)["version"]
    upload(unused := f"{table.uri}/data/unused.lance", b"left by a failed write")

    kinds = table.changes(version - 1, version)["_change_type"].to_pylist()
    table.call("purgeDeleted")
    table.call({"cleanup": "PT0S"})

    assert kinds == ["update_preimage", "update_postimage", "insert"]
    assert stored(table.uri, table.storage) == MERGED
    fragments = lance.dataset(table.uri, storage_options=table.storage).get_fragments()
    assert not any(fragment.num_deletions for fragment in fragments)
    with pytest.raises(ValueError, match="Not found"):
        LanceFileReader(unused, storage_options=table.storage)
