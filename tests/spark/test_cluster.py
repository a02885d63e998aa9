"""One job on two executor JVMs, started by spark-submit. Under scripts/with-s3 it also uses S3."""

import json
import os
import uuid
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness import s3
from harness.checks import files, stored, validated
from harness.spark.distribution import TESTS

ROWS = 200_000


@pytest.fixture(scope="module")
def job(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    uri, storage = str(folder / "second.lance"), {"aws_secret_access_key": s3.SECRET}
    if s3.ENDPOINT_VARIABLE in os.environ:
        uri, storage = f"s3://{s3.BUCKET}/{uuid.uuid4()}.lance", s3.storage_options()
    (folder / "request.json").write_text(json.dumps({"rows": ROWS, "uri": uri, "storage": storage}))
    (folder / "events").mkdir()
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.cores.max": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.shuffle.readHostLocalDisk": "false",
        "spark.shuffle.io.maxRetries": 0,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": folder / "events",
    }
    log = spark.submit(TESTS / "harness/spark/cluster_job.py", folder, settings, timeout=300)
    report = json.loads((folder / "report.json").read_text())
    return SimpleNamespace(folder=folder, uri=uri, storage=storage, log=log, report=report)


def test_a_random_source_is_merged_once_although_an_executor_is_killed(job):
    assert "Lost executor" in job.log
    assert "Part of the source changed" in job.log

    table = validated(job.folder / "local.lance")
    rows = table.to_table().sort_by("id")
    merged = rows.filter(pc.field("n") >= 0)
    assert table.version == 3
    assert merged["n"].to_pylist() == list(range(ROWS))
    assert pc.divide(merged["id"], 2) == merged["n"]
    assert rows["id"][:ROWS].to_pylist() == list(range(ROWS))
    assert len(rows) == ROWS + ROWS // 2
    assert (job.report["updated"], job.report["inserted"]) == (ROWS // 2, ROWS // 2)


def test_only_the_killed_task_may_leave_a_file(job):
    path = job.folder / "local.lance"
    used = sum(len(fragment.data_files()) for fragment in validated(path).get_fragments())

    assert len(files(path / "data")) - used <= 1


def test_an_executors_failure_keeps_its_type_and_changes_nothing(job):
    assert job.report["failure"].startswith("io.lancemerge.DuplicateKeyException")
    expected = pa.table({"id": [0, 1, 2], "v": pa.array([1, 2, 2], pa.int32())})
    assert stored(job.uri, job.storage) == expected


def test_no_log_has_the_secret(job):
    # The event log holds all that the UI shows.
    events, executors = (
        "".join(file.read_text(errors="replace") for file in found)
        for found in (files(job.folder / "events"), (job.folder / "spark/work").rglob("std*"))
    )

    assert f"merge into {job.uri}" in events
    assert "Finished task" in executors
    assert not any(s3.SECRET in text for text in (job.log, events, executors))
