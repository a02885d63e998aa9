"""Writes `rows.parquet` again as Spark does by default, into the partitioned folder `written`."""

from pyspark.sql import SparkSession

if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    spark.read.parquet("rows.parquet").write.partitionBy("day", "shop").parquet("written")
    spark.stop()
