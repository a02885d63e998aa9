"""A stream that one job starts and another resumes. A batch that is applied twice counts twice."""

import json
import time
from pathlib import Path

import lance
from pyspark.sql import SparkSession
from pyspark.sql.streaming import StreamingQuery

# Each batch repeats five events of the one before, and has one new event for each of ten pages.
BATCHES = (range(10), range(5, 20), range(15, 30))
ADD = """MERGE INTO totals t USING batch s ON t.page = s.page
    WHEN MATCHED THEN UPDATE SET views = t.views + s.views
    WHEN NOT MATCHED THEN INSERT *"""


class PageViews:
    def __init__(self, folder: Path) -> None:
        self.table = folder / "views.lance"
        self._folder = folder
        self._commit_of_second_batch = folder / "checkpoint/commits/1"

    def run_until_the_second_commit(self, spark: SparkSession) -> None:
        """Returns as soon as our table has the second batch."""
        (self._folder / "input").mkdir(parents=True)
        spark.sql(f"CREATE TABLE lance.`{self.table}` AS SELECT 0L AS page, 0L AS views")
        self._arrive(0)
        query = self._start(spark)
        query.processAllAvailable()

        # With this file in its way, Spark cannot record the batch before its driver is killed.
        self._commit_of_second_batch.touch()
        table = lance.dataset(self.table)
        self._arrive(1)
        while table.latest_version == table.version:
            if not query.isActive and table.latest_version == table.version:
                raise RuntimeError(f"the stream ended: {query.exception()}")
            time.sleep(0.002)

    def resume(self, spark: SparkSession) -> list[int]:
        """Runs the stream to its end, and returns the ids of the batches that Spark ran."""
        self._commit_of_second_batch.unlink()
        self._arrive(2)
        query = self._start(spark)
        query.processAllAvailable()
        query.stop()
        return [run["batchId"] for run in query.recentProgress if "addBatch" in run["durationMs"]]

    def _arrive(self, batch: int) -> None:
        draft = self._folder / "draft"
        draft.write_text("\n".join(json.dumps({"event": event}) for event in BATCHES[batch]))
        draft.rename(self._folder / f"input/{batch}.json")

    def _start(self, spark: SparkSession) -> StreamingQuery:
        spark.conf.set("spark.sql.shuffle.partitions", 2)
        events = spark.readStream.schema("event LONG").json(str(self._folder / "input"))
        views = events.dropDuplicates(["event"]).selectExpr("event % 10 AS page", "1L AS views")
        return (
            views.writeStream.format("lance-merge")
            .queryName("views")
            .option("merge", ADD)
            .option("checkpointLocation", str(self._folder / "checkpoint"))
            .start(str(self.table))
        )
