"""The job that each part submits. It reads plan.json and writes result.json."""

import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.spark.gateway import open_table, parquet, strings, upsert
from pyspark.sql import SparkSession

ICEBERG = "ice.tpch.lineitem"
UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"

Sample = dict[str, Any]


def name_of(path: str) -> str:
    """The name in SQL of a table such as `0.delta`."""
    return f"{Path(path).suffix[1:]}.`{Path(path).absolute()}`"


def merge(spark: SparkSession, table: str, keys: list[str], clauses: str = UPSERT) -> float:
    """Merges the view `changes`, and returns the seconds that it took."""
    same_key = " AND ".join(f"t.{key} = s.{key}" for key in keys)
    start = time.perf_counter()
    spark.sql(f"MERGE INTO {table} t USING changes s ON {same_key} {clauses}")
    return time.perf_counter() - start


def time_iceberg(spark: SparkSession, keys: list[str]) -> Sample:
    """Merges, and then rolls the table back."""
    seconds = merge(spark, ICEBERG, keys)
    commit = spark.table(f"{ICEBERG}.snapshots").orderBy("committed_at").collect()[-1]
    spark.sql(f"CALL ice.system.rollback_to_snapshot('{ICEBERG}', {commit.parent_id})")
    counts = [int(commit.summary[name]) for name in ("added-records", "added-position-deletes")]
    return {"iceberg": seconds, "icebergAddedAndDeleted": counts}


def time_delta(spark: SparkSession, keys: list[str], copy: str) -> Sample:
    shutil.copytree("original.delta", copy, copy_function=os.link)
    # Delta keeps a table's state between statements, so it may load that before the clock starts.
    spark.table(name_of(copy)).inputFiles()
    seconds = merge(spark, name_of(copy), keys)
    commit = max(Path(copy, "_delta_log").glob("*.json")).read_text().splitlines()
    metrics = json.loads(commit[0])["commitInfo"]["operationMetrics"]
    counts = [int(metrics[name]) for name in ("numTargetRowsUpdated", "numTargetRowsCopied")]
    return {"delta": seconds, "deltaUpdatedAndCopied": counts}


def peers(spark: SparkSession, keys: list[str], order: list[int]) -> Sample:
    target = spark.read.parquet("target.parquet")
    target.writeTo(ICEBERG).tableProperty("write.merge.mode", "merge-on-read").create()
    writer = target.write.format("delta").option("delta.enableDeletionVectors", "true")
    writer.save(str(Path("original.delta").absolute()))
    samples = []
    for run, partitions in enumerate(order):
        spark.conf.set("spark.sql.shuffle.partitions", partitions)
        source = spark.read.parquet("source.parquet").repartition(partitions).cache()
        source.count()
        source.createOrReplaceTempView("changes")
        sample = {"partitions": partitions, "lance": merge(spark, name_of(f"{run}.lance"), keys)}
        samples.append(sample | time_iceberg(spark, keys) | time_delta(spark, keys, f"{run}.delta"))
        source.unpersist(blocking=True)
    digest = ("count(*)", "bit_xor(xxhash64(*))")
    digests = {
        form: spark.table(name_of(f"{len(order) - 1}.{form}")).selectExpr(*digest).first()
        for form in ("lance", "delta")
    }
    return {"samples": samples, "digests": digests}


def stream(spark: SparkSession, names: list[str], batches: int) -> dict[str, list[Sample]]:
    """The streams take turns, so that the JVM is equally warm for each."""
    queries, tables = {}, {}
    spark.conf.set("spark.sql.streaming.pollingDelay", "50ms")
    for name in names:
        Path(f"{name}-input").mkdir()
        rows = spark.readStream.schema(spark.read.parquet(name).schema).parquet(f"{name}-input")
        writer = rows.writeStream.format("lance-merge").queryName(name)
        writer.options(mergeKeys="key", syncToDisk="false", checkpointLocation=f"{name}-checkpoint")
        queries[name] = writer.start(str(Path(f"{name}.lance").absolute()))
        tables[name] = open_table(spark, f"{name}-jvm.lance")

    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for batch in range(batches):
        for name, query in queries.items():
            file = f"{name}/{batch}.parquet"
            os.link(file, f"{name}-input/{batch}.parquet")
            # One call may return on a look at the folder that began before the file came.
            while not Path(f"{name}-checkpoint/commits/{batch}").exists():
                query.processAllAvailable()
            builder, source = upsert(spark, tables[name], "key"), parquet(spark, file)
            start = time.perf_counter()
            result = builder.execute(source)
            sample: Sample = {"jvm": 1000 * (time.perf_counter() - start)}
            sample["jvmKeys"] = result.numTargetRowsScanned()
            sample["label"] = f"{name}\nid = {query.id}\nrunId = {query.runId}\nbatch = {batch}"
            samples[name].append(sample)
    for name, query in queries.items():
        query.stop()
        for progress in query.recentProgress:
            if "addBatch" in (times := progress["durationMs"]):
                durations = {"batch": times["triggerExecution"], "sink": times["addBatch"]}
                samples[name][progress["batchId"]] |= durations
    return samples


def backfill(spark: SparkSession) -> None:
    builder = open_table(spark, "jvm.lance").mergeInsert(strings(spark, "key"))
    builder.whenMatchedUpdateAll().execute(parquet(spark, "source.parquet"))
    spark.read.parquet("source.parquet").createOrReplaceTempView("changes")
    clause = "WHEN MATCHED THEN UPDATE SET score = s.score"
    merge(spark, name_of("spark.lance"), ["key"], clause)
    spark.conf.set("spark.lancemerge.driverBytes", "0")
    merge(spark, name_of("shuffled.lance"), ["key"], clause)


def shuffle(spark: SparkSession) -> None:
    spark.read.parquet("source.parquet").createOrReplaceTempView("changes")
    spark.sparkContext.setJobDescription("measured")
    merge(spark, name_of("table.lance"), ["key"])


def main() -> None:
    parts: list[Callable[..., object]] = [peers, stream, backfill, shuffle]
    plan = json.loads(Path("plan.json").read_text())
    part = {part.__name__: part for part in parts}[plan.pop("part")]
    with SparkSession.builder.getOrCreate() as spark:
        spark.sparkContext.setLogLevel("WARN")
        Path("result.json").write_text(json.dumps(part(spark, **plan)))


if __name__ == "__main__":
    main()
