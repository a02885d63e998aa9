"""The second job of tests/spark/test_cluster.py. It reads request.json and writes report.json."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import udf

from harness.spark.page_views import PageViews
from harness.spark.processes import executors

MERGE = """MERGE INTO {table} t USING {source} s ON t.id = s.id
    WHEN MATCHED THEN UPDATE SET n = s.n, merges = t.merges + 1
    WHEN NOT MATCHED THEN INSERT (id, n, merges) VALUES (s.id, s.n, 1)"""


@contextmanager
def second_host(spark: SparkSession) -> Iterator[None]:
    """Spark speculates only on another host. This adds an executor under loopback's other name."""
    [first] = executors()
    command = first.cmdline()
    command[command.index("--executor-id") + 1] = "100"
    host = command.index("--hostname") + 1
    command[host] = "127.0.0.1" if command[host] == "localhost" else "localhost"
    worker = command.index("--worker-url")
    del command[worker : worker + 2]
    folder = Path("second-executor")
    folder.mkdir()
    with (
        (folder / "stderr").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=first.environ(), stdout=log, stderr=log
        ) as second,
    ):
        try:
            # The driver counts as one.
            while len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) < 3:
                if second.poll() is not None:
                    raise RuntimeError((folder / "stderr").read_text())
                time.sleep(0.1)
            yield
        finally:
            second.kill()


def with_a_straggler(spark: SparkSession, rows: int, name: str) -> DataFrame:
    """The numbers n. The last comes only once another attempt at its task has got that far."""
    overtaken = Path(f"{name}-overtaken").absolute()

    def delay(n: int) -> int:
        if n == rows - 1:
            if TaskContext.get().attemptNumber() > 0:
                overtaken.touch()
            deadline = time.monotonic() + 30
            while not overtaken.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
        return n

    spark.sparkContext.setJobDescription(name)
    return spark.range(0, rows, 1, 3).select(udf(delay, "long")("id").alias("n"))


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    rows, path = request["rows"], Path("raced.lance").absolute()
    table = f"lance.`{path}`"
    with SparkSession.builder.getOrCreate() as spark:
        report = {"batches": PageViews(Path(request["stream"])).resume(spark)}
        with second_host(spark):
            first = with_a_straggler(spark, rows, "insert")
            first = first.selectExpr("n AS id", "-1L AS n", "0 AS merges")
            first.write.format("lance-merge").save(str(path))

            # Two attempts at a task give other keys: 2n or 2n + 1.
            coin = "IF(double(reflect('java.lang.Math', 'random')) < 0.5, 0, 1)"
            source = with_a_straggler(spark, rows, "merge").selectExpr(f"2 * n + {coin} AS id", "n")
            source.createOrReplaceTempView("changes")
            report["counts"] = (
                spark.sql(MERGE.format(table=table, source="changes")).first().asDict()
            )

            if request["idleSeconds"]:
                time.sleep(request["idleSeconds"])
                spark.sparkContext.setJobDescription("after idling")
                spark.sql(MERGE.format(table=table, source=table))
            Path("report.json").write_text(json.dumps(report))
            spark.stop()


if __name__ == "__main__":
    main()
