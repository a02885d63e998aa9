"""The Java API as a PySpark script reaches it. Only submitted scripts import this."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession


def table(spark: SparkSession, uri: str, storage: Mapping[str, str] | None = None) -> Any:
    return spark._jvm.io.lancemerge.spark.SparkLance.table(uri, _options(spark, storage or {}))


def open_table(spark: SparkSession, uri: str) -> Any:
    """The core's LanceTable, which works in the driver's JVM alone."""
    return spark._jvm.io.lancemerge.LanceTable.open(uri, _options(spark, {}))


def parquet(spark: SparkSession, path: str) -> Any:
    return spark._jvm.io.lancemerge.Source.parquet(strings(spark, path))


def upsert(spark: SparkSession, target: Any, *keys: str) -> Any:
    builder = target.mergeInsert(strings(spark, *keys))
    return builder.whenMatchedUpdateAll().whenNotMatchedInsertAll()


def strings(spark: SparkSession, *values: str) -> Any:
    array = spark.sparkContext._gateway.new_array(spark._jvm.String, len(values))
    for position, value in enumerate(values):
        array[position] = value
    return array


def _options(spark: SparkSession, storage: Mapping[str, str]) -> Any:
    builder = spark._jvm.io.lancemerge.TableOptions.builder()
    return builder.storageOptions(dict(storage)).syncToDisk(False).build()
