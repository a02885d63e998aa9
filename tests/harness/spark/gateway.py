"""SparkLance as a PySpark script reaches it. Only submitted scripts import this."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession


def table(spark: SparkSession, uri: str, storage: Mapping[str, str] | None = None) -> Any:
    library = spark._jvm.io.lancemerge
    options = library.TableOptions.builder().storageOptions(dict(storage or {}))
    return library.spark.SparkLance.table(uri, options.syncToDisk(False).build())


def upsert(spark: SparkSession, target: Any, *keys: str) -> Any:
    names = spark.sparkContext._gateway.new_array(spark._jvm.String, len(keys))
    for position, key in enumerate(keys):
        names[position] = key
    return target.mergeInsert(names).whenMatchedUpdateAll().whenNotMatchedInsertAll()
