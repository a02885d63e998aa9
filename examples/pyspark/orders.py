"""Writes, reads, upserts, queries and streams into a Lance table. See docs/pyspark.md.

Submit it with the library's jars. It works in the current folder, which must hold no earlier run.
"""

from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.config("spark.sql.extensions", "io.lancemerge.spark.LanceMergeExtensions")
    .config("spark.sql.catalog.lance", "io.lancemerge.spark.LanceMergeCatalog")
    .getOrCreate()
)
uri = str(Path("orders.lance").absolute())
columns = "id LONG, status STRING, total DOUBLE"

orders = spark.createDataFrame([(1, "new", 20.0), (2, "new", 35.0), (3, "new", 8.0)], columns)
orders.write.format("lance-merge").save(uri)

changes = spark.createDataFrame([(2, "paid", 35.0), (4, "new", 12.5)], columns)
changes.write.format("lance-merge").mode("append").option("mergeKeys", "id").save(uri)

unpaid = spark.read.format("lance-merge").load(uri).where("status = 'new'")
print("Unpaid:", sorted(row.id for row in unpaid.collect()))

refunds = spark.createDataFrame([(2, 5.0), (3, 8.0)], "id LONG, amount DOUBLE")
refunds.createOrReplaceTempView("refunds")
counts = spark.sql(f"""
    MERGE INTO lance.`{uri}` t USING refunds s ON t.id = s.id
    WHEN MATCHED AND s.amount >= t.total THEN DELETE
    WHEN MATCHED THEN UPDATE SET total = round(t.total - s.amount, 2)
""").first()
print("Updated and deleted:", counts.num_updated_rows, counts.num_deleted_rows)

# Stands for what another program delivers.
spark.createDataFrame([(1, "paid", 20.0), (5, "new", 60.0)], columns).write.json("incoming")

incoming = spark.readStream.schema(columns).json("incoming")
query = (
    incoming.writeStream.format("lance-merge")
    .option("mergeKeys", "id")
    .option("checkpointLocation", "checkpoint")
    .trigger(availableNow=True)
    .start(uri)
)
query.awaitTermination()

spark.sql(f"SELECT * FROM lance.`{uri}` ORDER BY id").show()

try:
    changes.union(changes).write.format("lance-merge").option("mergeKeys", "id").save(uri)
except Py4JJavaError as error:
    print("Refused:", error.java_exception.getClass().getSimpleName())

table = spark._jvm.io.lancemerge.LanceTable.open(uri)
print("Versions:", [commit.version() for commit in table.history()])
table.compact()
table.close()
spark.stop()
