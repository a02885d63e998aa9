"""Two jobs with executor JVMs of their own. Under scripts/with-s3 they also use S3.

The second resumes the stream of the first. With SPARK_IDLE_SECONDS, it idles before a last merge.
"""

import json
import os
import signal
import uuid
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness import s3
from harness.checks import files, stored, validated
from harness.spark.distribution import QUICK_JVM, TESTS
from harness.spark.events import Events, event_log
from harness.spark.formats import OURS

ROWS = 200_000
RACED_ROWS = 30_000
IDLE_SECONDS = int(os.environ.get("SPARK_IDLE_SECONDS", "0"))
CLUSTER = OURS | {
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.lancemerge.driverBytes": 0,
}


def submit(spark, script, folder, request, settings, status=0):
    (folder / "request.json").write_text(json.dumps(request))
    settings = CLUSTER | event_log(folder) | settings
    script = TESTS / "harness/spark" / script
    log = spark.submit(script, folder, settings, timeout=200 + IDLE_SECONDS, expected_status=status)
    report = json.loads((folder / "report.json").read_text())
    return SimpleNamespace(folder=folder, log=log, report=report, events=Events(folder), **request)


@pytest.fixture(scope="module")
def job(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    root, storage = str(folder), {"aws_secret_access_key": s3.SECRET}
    if s3.ENDPOINT_VARIABLE in os.environ:
        root, storage = f"s3://{s3.BUCKET}/{uuid.uuid4()}", s3.storage_options()
    request = {"rows": ROWS, "storage": storage, "stream": str(folder / "stream")}
    request |= {"uri": f"{root}/second.lance", "sqlUri": f"{root}/sql.lance"}
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.cores.max": 2,
        "spark.ui.liveUpdate.period": 0,
        "spark.shuffle.readHostLocalDisk": "false",
        "spark.shuffle.io.maxRetries": 0,
    }
    settings |= {f"spark.sql.catalog.lance.storage.{key}": value for key, value in storage.items()}
    done = submit(spark, "cluster_job.py", folder, request, settings, -signal.SIGKILL)
    done.views_when_killed = validated(folder / "stream/views.lance").to_table()["views"]
    return done


@pytest.fixture(scope="module")
def next_job(spark, job, tmp_path_factory):
    request = {"rows": RACED_ROWS, "stream": job.stream, "idleSeconds": IDLE_SECONDS}
    settings = {
        "spark.master": "local-cluster[1,1,1024]",
        "spark.cores.max": 1,
        # Whatever still runs when the other executor is free runs twice.
        "spark.speculation": "true",
        "spark.speculation.interval": "10ms",
        "spark.speculation.multiplier": 0,
        "spark.speculation.quantile": 0,
        "spark.speculation.minTaskRuntime": "1ms",
        "spark.speculation.task.duration.threshold": "1ms",
        "spark.speculation.efficiency.enabled": "false",
        "spark.locality.wait": 0,
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "64k",
    }
    return submit(spark, "speculation_job.py", tmp_path_factory.mktemp("next"), request, settings)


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


def test_data_frames_and_sql_change_one_table(job):
    values = ["Created"] * 3 + ["appended", "upserted", "upserted", "merged", "degrem"]

    assert job.report["read"] == [[4, "appended"], *([key, "upserted"] for key in (5, 6, 7))]
    assert job.report["counts"] == {
        "num_affected_rows": 6,
        "num_updated_rows": 3,
        "num_deleted_rows": 1,
        "num_inserted_rows": 2,
    }
    expected = {"id": [1, 2, 3, 4, 5, 6, 8, 9], "v": values}
    assert stored(job.sqlUri, job.storage).to_pydict() == expected


@pytest.mark.parametrize(
    ("label", "expected"), [("upsert", [2, 1, 0, 6]), ("sql merge", [2, 3, 1, 0])]
)
def test_the_ui_has_a_writes_metrics(job, label, expected):
    # That MERGE goes by address, so it is Spark's join that reads the table.
    metrics = job.events.metrics(label)
    names = ("rows inserted", "rows updated", "rows deleted", "table keys read")

    assert [metrics[name] for name in names] == expected
    assert 0 < metrics["files written"] < metrics["bytes written"]
    assert "time in commit" in metrics


def test_no_log_or_plan_has_the_secret(job):
    logs = (job.folder / "spark/work").rglob("std*")
    executors = "".join(file.read_text(errors="replace") for file in logs)
    plans = [job.report["readPlan"], *job.report["shown"]]

    assert f"merge into {job.uri}" in job.events.text
    assert "Finished task" in executors
    assert all("sql.lance" in plan for plan in plans[:4])
    assert not any(s3.SECRET in text for text in (job.log, job.events.text, executors, *plans))


def test_a_stream_whose_driver_is_killed_between_the_commits_counts_each_event_once(job, next_job):
    assert job.views_when_killed.to_pylist() == [2] * 10
    assert next_job.report["batches"] == [1, 2]

    table = validated(job.folder / "stream/views.lance")
    assert table.to_table().sort_by("page").to_pydict() == {"page": [*range(10)], "views": [3] * 10}


def test_tasks_that_run_twice_write_once(next_job):
    for label in ("insert", "merge"):
        assert any(task["Task Info"]["Speculative"] for task in next_job.events.tasks(label))

    rows = stored(next_job.folder / "raced.lance")
    merged = rows.filter(pc.field("n") >= 0)
    assert merged["n"].to_pylist() == list(range(RACED_ROWS))
    assert pc.divide(merged["id"], 2) == merged["n"]
    assert rows["id"][:RACED_ROWS].to_pylist() == list(range(RACED_ROWS))
    assert len(rows) == RACED_ROWS * 3 // 2
    assert merged["merges"].unique().to_pylist() == [2 if IDLE_SECONDS else 1]
    counts = next_job.report["counts"]
    assert counts["num_updated_rows"] == counts["num_inserted_rows"] == RACED_ROWS // 2


@pytest.mark.skipif(not IDLE_SECONDS, reason="needs SPARK_IDLE_SECONDS")
def test_executors_work_after_their_threads_have_ended(next_job):
    # An executor's pool ends a thread that has been idle for a minute.
    tasks = next_job.events.tasks("after idling")

    assert {task["Task Info"]["Executor ID"] for task in tasks} == {"0", "100"}
    assert not any(task["Task Info"]["Failed"] for task in tasks)
    assert not next_job.events.of("ExecutorRemoved")
