"""The job that compare.py submits. It reads plan.json and writes samples.json."""

import json
import time
from pathlib import Path
from typing import Any

from harness.spark.gateway import table, upsert
from pyspark.sql import DataFrame, SparkSession

TARGET = "ice.tpch.lineitem"


def time_lance(spark: SparkSession, source: DataFrame, keys: list[str], uri: str) -> dict[str, Any]:
    start = time.perf_counter()
    result = upsert(spark, table(spark, uri), *keys).execute(source._jdf)
    return {"lance": time.perf_counter() - start, "keysRead": result.numTargetRowsScanned()}


def time_iceberg(spark: SparkSession, source: DataFrame, keys: list[str]) -> dict[str, Any]:
    """Merges, and then rolls the table back."""
    source.createOrReplaceTempView("changes")
    same_key = " AND ".join(f"t.{key} = s.{key}" for key in keys)
    start = time.perf_counter()
    spark.sql(
        f"MERGE INTO {TARGET} t USING changes s ON {same_key}"
        " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    seconds = time.perf_counter() - start
    commit = spark.table(f"{TARGET}.snapshots").orderBy("committed_at").collect()[-1]
    spark.sql(f"CALL ice.system.rollback_to_snapshot('{TARGET}', {commit.parent_id})")
    counts = [int(commit.summary[name]) for name in ("added-records", "added-position-deletes")]
    return {"iceberg": seconds, "icebergAddedAndDeleted": counts}


def main() -> None:
    plan = json.loads(Path("plan.json").read_text())
    samples = []
    with SparkSession.builder.getOrCreate() as spark:
        spark.sparkContext.setLogLevel("WARN")
        writer = spark.read.parquet("target.parquet").writeTo(TARGET)
        writer.tableProperty("write.merge.mode", "merge-on-read").create()
        for run, partitions in enumerate(plan["partitions"]):
            spark.conf.set("spark.sql.shuffle.partitions", partitions)
            source = spark.read.parquet("source.parquet").repartition(partitions).cache()
            source.count()
            sample = time_lance(spark, source, plan["keys"], f"{run}.lance")
            sample |= time_iceberg(spark, source, plan["keys"])
            samples.append({"partitions": partitions, **sample})
            source.unpersist(blocking=True)
    Path("samples.json").write_text(json.dumps(samples))


if __name__ == "__main__":
    main()
