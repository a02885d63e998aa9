"""Tables and source files on Azure. Run under scripts/with-azure."""

import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import parse_qs, quote

import lance
import pyarrow as pa
import pytest
from harness import azurite
from harness.checks import stored
from harness.java import ADD, UPSERT, Java, JavaError, Source
from harness.sources import encoded, source_of

pytestmark = pytest.mark.skipif(azurite.ENDPOINT_VARIABLE not in os.environ, reason="no Azurite")

BASE = pa.table({"id": [1, 2], "v": [10, 20]})
CHANGES = pa.table({"id": [2, 3], "v": [21, 30]})
MERGED = pa.table({"id": [1, 2, 3], "v": [10, 21, 30]})

AZ = f"az://{azurite.CONTAINER}"
# The host only names the account: requests go to the endpoint in the options.
ABFSS = f"abfss://{azurite.CONTAINER}@{azurite.ACCOUNT}.dfs.core.windows.net"


@pytest.fixture
def folder():
    return str(uuid.uuid4())


def created(java, uri):
    table = java.table(uri, azurite.storage_options()).create(BASE.schema)
    table.insert(BASE)
    return table


@pytest.fixture
def table(java, folder):
    return created(java, f"{AZ}/{folder}/t.lance")


@pytest.mark.parametrize(("root", "mode"), [(AZ, "REWRITE_ROWS"), (ABFSS, "REWRITE_COLUMNS")])
def test_a_table_is_merged_and_maintained(java, folder, root, mode):
    table = created(java, f"{root}/{folder}/t #1")
    table.call({"createIndex": ["id"]})
    table.merge(CHANGES, [*UPSERT, {"writeMode": mode}, {"idempotent": ["feed", 1]}])
    table.delete("id = 1")
    table.call({"restore": 4})
    for call in ("compact", "optimizeIndices", "purgeDeleted", {"cleanup": "PT0S"}):
        table.call(call)

    escaped = f"{AZ}/{folder}/t%20%231"
    assert stored(escaped, table.storage) == table.scan().sort_by("id") == MERGED
    assert len(lance.dataset(escaped, storage_options=table.storage).versions()) == 1
    assert table.call({"lastCommitted": "feed"}) == 1
    assert table.uri in table.request("describe")


def test_a_file_is_uploaded_in_blocks(java, folder):
    rows = pa.table({"id": range(12), "v": [os.urandom(1 << 20) for _ in range(12)]})
    table = java.table(f"{AZ}/{folder}", azurite.storage_options()).create(rows.schema)
    table.insert(rows)

    assert stored(table.uri, table.storage) == rows


def test_a_race_with_pylance_is_lost_and_retried(table):
    def append():
        theirs = lance.dataset(table.uri, storage_options=table.storage)
        theirs.insert(pa.table({"id": [3], "v": [1]}))

    assert table.merge(CHANGES, ADD, before_commit=append)["numAttempts"] == 2
    assert stored(table.uri, table.storage)["v"].to_pylist() == [10, 41, 31]


def test_racing_processes_lose_no_commit(java, table):
    rounds = 8

    def count(jvm):
        own = jvm.table(table.uri, table.storage)
        calls = [*ADD, {"conflictRetries": 1000}, {"retryTimeout": "PT5M"}]
        ones = [pa.table({"id": [1, 100 + turn], "v": [1, 1]}) for turn in range(rounds)]
        return [own.merge(rows, calls)["version"] for rows in ones]

    with ExitStack() as jvms, ThreadPoolExecutor() as pool:
        writers = [java, jvms.enter_context(Java()), jvms.enter_context(Java())]
        list(pool.map(lambda jvm: jvm.table(table.uri, table.storage).scan(), writers))
        versions = [version for own in pool.map(count, writers) for version in own]

    assert sorted(versions) == list(range(3, 3 + 3 * rounds))
    assert stored(table.uri, table.storage)["v"].to_pylist() == [10 + 3 * rounds, 20] + [3] * rounds


@pytest.mark.parametrize(("root", "form"), [(AZ, "parquet"), (ABFSS, "file"), (ABFSS, "lance")])
def test_sources_are_read_with_the_storage_options(java, uri, folder, root, form):
    table = created(java, uri)
    if form == "lance":
        lance.write_dataset(CHANGES, f"{AZ}/{folder}", storage_options=table.storage)
        source = Source("LANCE", [f"{root}/{folder}"])
    else:
        for i in range(2):
            azurite.upload(f"{azurite.CONTAINER}/{folder}/{i}", encoded(form, CHANGES.slice(i, 1)))
        source = source_of(form, f"{root}/{folder}")

    table.merge(source)

    assert stored(uri) == MERGED


def test_bad_locations_are_told_apart(java, table):
    with pytest.raises(JavaError, match="TableNotFoundException"):
        java.table(f"{table.uri}2", table.storage).call("version")
    with pytest.raises(JavaError, match=r"InvalidInputException.*exists"):
        table.create(BASE.schema)
    for uri in (
        "az://tests:hunter2@tables/t",
        "az://hunter2@tests@tables/t",
        f"{AZ}/t?sp=r&sig=hunter2",
    ):
        with pytest.raises(JavaError, match=r"InvalidInputException.*credentials") as refusal:
            java.table(uri, table.storage).call("version")
        assert "hunter2" not in str(refusal.value)


def test_a_merge_outlives_its_signature_and_shows_no_secret(table, tmp_path):
    file, log, tokens = tmp_path / "credentials.json", tmp_path / "log", []
    flags = [f"-Dorg.slf4j.simpleLogger.{f}" for f in ("defaultLogLevel=trace", f"logFile={log}")]

    def issue(seconds):
        expiry = int(time.time()) + seconds
        tokens.append(azurite.sas_token(expiry))
        options = {"azure_storage_sas_token": tokens[-1], "expires_at_millis": f"{expiry}000"}
        file.write_text(json.dumps(options))
        return expiry

    def outlast():
        issue(3600)
        time.sleep(max(0, first_expiry + 0.1 - time.time()))

    with Java(flags) as java:
        java.table(f"{ABFSS}/{table.uri.removeprefix(AZ + '/')}", table.storage).scan()
        first_expiry = issue(4)
        own = java.table(table.uri, azurite.endpoint_options())
        own.request("openWithCredentials", file=file)
        own.merge(CHANGES, before_commit=outlast)
        own.call({"cleanup": "PT0S"})
        own.request("close")

        expired = azurite.endpoint_options() | {"azure_storage_sas_token": tokens[0]}
        with pytest.raises(JavaError, match=r"StorageException.*403") as refusal:
            java.table(table.uri, expired).call("version")

    assert stored(table.uri, table.storage) == MERGED
    assert "lance" in log.read_text()
    for secret in (azurite.KEY, *(parse_qs(token)["sig"][0] for token in tokens)):
        for spelling in (secret, quote(secret, safe="")):
            assert spelling not in str(refusal.value) + log.read_text()
