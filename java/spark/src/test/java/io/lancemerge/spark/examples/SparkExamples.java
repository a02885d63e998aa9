package io.lancemerge.spark.examples;

import io.lancemerge.MergeResult;
import io.lancemerge.spark.SparkLance;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.StreamingQuery;

/** The code of docs/spark.md. */
final class SparkExamples {
  private SparkExamples() {}

  /** Creates a table from one Dataset, and upserts another. */
  static MergeResult loadAndUpsert(String uri, Dataset<Row> snapshot, Dataset<Row> changes) {
    SparkLance orders = SparkLance.table(uri);
    orders.insert().execute(snapshot);

    MergeResult result =
        orders.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(changes);
    return result;
  }

  /** Adds a stream of page views to each page's total, exactly once. */
  static StreamingQuery countViews(Dataset<Row> views, String uri, String checkpoint)
      throws TimeoutException {
    SparkLance totals = SparkLance.table(uri);
    VoidFunction2<Dataset<Row>, Long> addToTotals =
        (batch, batchId) ->
            totals
                .mergeInsert("page")
                .whenMatchedUpdate(Map.of("count", "target.count + source.count"))
                .whenNotMatchedInsertAll()
                .idempotent("page-views", batchId)
                .execute(batch.groupBy("page").count());

    return views
        .writeStream()
        .option("checkpointLocation", checkpoint)
        .foreachBatch(addToTotals)
        .start();
  }
}
