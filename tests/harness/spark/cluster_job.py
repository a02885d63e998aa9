"""The first job of tests/spark/test_cluster.py. It reads request.json and writes report.json.

It loses an executor at its start, and ends by killing its driver.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from harness.spark.gateway import table, upsert
from harness.spark.page_views import PageViews
from harness.spark.processes import driver, executors

# Relative, although each executor has another working directory.
LOCAL = "local.lance"
TASK_BYTES = "spark.sql.adaptive.advisoryPartitionSizeInBytes"


def kill_an_executor(spark: SparkSession, ended: Event) -> None:
    """Kills one of this job's executors once some partitions of a merge are done, but not all."""
    victim, status = executors()[0], spark.sparkContext.statusTracker()
    while not ended.wait(0.005):
        for job in status.getActiveJobsIds():
            last = status.getStageInfo(max(status.getJobInfo(job).stageIds))
            if last and last.name.endswith(": merge") and last.numCompletedTasks >= 3:
                victim.kill()
                return


def merge_through_a_kill(spark: SparkSession, rows: int) -> dict[str, Any]:
    """Gives source row n the key 2n or 2n + 1, by a coin that is tossed whenever it is computed."""
    target = table(spark, LOCAL)
    target.insert().execute(spark.range(0, rows, 1, 4).selectExpr("id", "-1L AS n")._jdf)
    coin = "IF(double(reflect('java.lang.Math', 'random')) < 0.5, 0, 1)"
    source = spark.range(0, rows, 1, 16).selectExpr(f"2 * id + {coin} AS id", "id AS n")
    spark.conf.set(TASK_BYTES, "64k")
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_an_executor, spark, ended := Event())
        try:
            result = upsert(spark, target, "id").execute(source._jdf)
        finally:
            ended.set()
        killed.result()
    spark.conf.unset(TASK_BYTES)
    return {"updated": result.numUpdatedRows(), "inserted": result.numInsertedRows()}


def merge_with_secrets(spark: SparkSession, uri: str, storage: dict[str, str]) -> dict[str, Any]:
    target = table(spark, uri, storage)
    target.insert().execute(spark.range(0, 2, 1, 2).selectExpr("id", "1 AS v")._jdf)
    merge = upsert(spark, target, "id")
    merge.execute(spark.range(1, 3, 1, 2).selectExpr("id", "2 AS v")._jdf)
    try:
        merge.execute(spark.range(0, 2, 1, 2).selectExpr("7 AS id", "3 AS v")._jdf)
    except Py4JJavaError as error:
        return {"failure": error.java_exception.toString()}
    return {}


def use_data_frames(spark: SparkSession, uri: str, storage: dict[str, str]) -> dict[str, Any]:
    options = {f"storage.{key}": value for key, value in storage.items()}
    # Spark does not take this name for a secret's.
    options["storage.azure_storage_account_key"] = storage["aws_secret_access_key"]

    def write(first: int, end: int, value: str) -> Any:
        rows = spark.range(first, end, 1, 2).selectExpr("id", f"'{value}' AS v")
        return rows.write.format("lance-merge").options(**options)

    write(0, 4, "created").save(uri)
    write(4, 6, "appended").mode("append").save(uri)
    spark.sparkContext.setJobDescription("upsert")
    write(5, 8, "upserted").mode("append").option("mergeKeys", "id").save(uri)
    spark.sparkContext.setJobDescription("read")
    read = spark.read.format("lance-merge").options(**options).load(uri).where("id > 3")
    return {"read": sorted(read.collect()), "readPlan": read._jdf.queryExecution().toString()}


def use_sql(spark: SparkSession, uri: str) -> dict[str, Any]:
    """The catalog has the storage options."""
    name = f"lance.`{uri}`"
    merge = f"""MERGE INTO {name} t USING (SELECT * FROM range(0, 10, 1, 2)) s ON t.id = s.id
        WHEN MATCHED AND s.id = 0 THEN DELETE
        WHEN MATCHED AND t.v = 'created' THEN UPDATE SET v = initcap(t.v)
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'merged')"""
    spark.sparkContext.setJobDescription("sql merge")
    [counts] = spark.sql(merge).collect()
    spark.sparkContext.setJobDescription("other statements")
    spark.sql(f"UPDATE {name} SET v = reverse(v) WHERE id = 9")
    spark.sql(f"DELETE FROM {name} WHERE id = 7")
    if spark.version >= "4.1":
        # Spark pads these rows with a NULL for v, which must not be stored.
        spark.range(1, 3).writeTo(name).option("mergeKeys", "id").append()
    questions = [f"EXPLAIN EXTENDED {merge}", f"EXPLAIN FORMATTED SELECT * FROM {name}"]
    questions += [f"DESCRIBE TABLE EXTENDED {name}", f"SHOW TBLPROPERTIES {name}"]
    return {"counts": counts.asDict(), "shown": [str(spark.sql(q).collect()) for q in questions]}


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    spark = SparkSession.builder.getOrCreate()
    report = merge_through_a_kill(spark, request["rows"])
    # Another session has another class loader on the executors.
    report |= merge_with_secrets(spark.newSession(), request["uri"], request["storage"])
    report |= use_data_frames(spark, request["sqlUri"], request["storage"])
    report |= use_sql(spark, request["sqlUri"])
    Path("report.json").write_text(json.dumps(report))
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()

    stream = PageViews(Path(request["stream"]))
    jvms = [driver(), *executors()]
    stream.run_until_the_second_commit(spark)
    for process in jvms:
        process.kill()
    os._exit(0)


if __name__ == "__main__":
    main()
