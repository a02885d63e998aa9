"""The job of tests/spark/test_cluster.py. It reads request.json and writes report.json."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from harness.spark.gateway import table, upsert

# Relative, although each executor has another working directory.
LOCAL = "local.lance"


def is_executor(process: psutil.Process) -> bool:
    try:
        return "org.apache.spark.executor.CoarseGrainedExecutorBackend" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def kill_an_executor_after(files: int) -> None:
    """Kills one of this job's executors once the table has this many data files."""
    driver = psutil.Process().parent()
    victim = next(filter(is_executor, driver.children()))
    deadline = time.monotonic() + 120
    while len(os.listdir(f"{LOCAL}/data")) < files:
        if time.monotonic() > deadline:
            raise TimeoutError("the merge wrote no files")
        time.sleep(0.005)
    victim.kill()


def merge_through_a_kill(spark: SparkSession, rows: int) -> dict[str, Any]:
    """Gives source row n the key 2n or 2n + 1, by a coin that is tossed whenever it is computed."""
    target = table(spark, LOCAL)
    made = target.insert().execute(spark.range(0, rows, 1, 4).selectExpr("id", "-1L AS n")._jdf)
    coin = "IF(double(reflect('java.lang.Math', 'random')) < 0.5, 0, 1)"
    source = spark.range(0, rows, 1, 16).selectExpr(f"2 * id + {coin} AS id", "id AS n")
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_an_executor_after, made.numFilesWritten() + 4)
        result = upsert(spark, target, "id").execute(source._jdf)
        killed.result()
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


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    with SparkSession.builder.getOrCreate() as spark:
        report = merge_through_a_kill(spark, request["rows"])
        # Another session has another class loader on the executors.
        report |= merge_with_secrets(spark.newSession(), request["uri"], request["storage"])
    Path("report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main()
