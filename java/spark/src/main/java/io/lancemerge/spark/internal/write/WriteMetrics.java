package io.lancemerge.spark.internal.write;

import io.lancemerge.Phase;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;

/** The counts of a write, as SQL metrics. */
final class WriteMetrics {
  private final SparkContext spark;
  private final Map<String, SQLMetric> metrics = new LinkedHashMap<>();

  WriteMetrics(SparkContext spark) {
    this.spark = spark;
    Map.of(
            "numSourceRows",
            "source rows",
            "numInsertedRows",
            "rows inserted",
            "numUpdatedRows",
            "rows updated",
            "numDeletedRows",
            "rows deleted",
            "numTargetRowsScanned",
            "table keys read",
            "numFilesWritten",
            "files written",
            "numAttempts",
            "attempts")
        .forEach((count, name) -> metrics.put(count, SQLMetrics.createMetric(spark, name)));
    Map.of("bytesWritten", "bytes written", "bytesSpilled", "bytes spilled")
        .forEach((count, name) -> metrics.put(count, SQLMetrics.createSizeMetric(spark, name, -1)));
    for (Phase phase : Phase.values()) {
      metrics.put(
          phase.name(),
          SQLMetrics.createNanoTimingMetric(
              spark, "time in " + phase.name().toLowerCase(Locale.ROOT), -1));
    }
  }

  Map<String, SQLMetric> byName() {
    return metrics;
  }

  void post(JsonObject counts) {
    JsonObject phases = counts.child("phaseNanos");
    metrics.forEach(
        (name, metric) ->
            metric.set(counts.optionalNumber(name).orElseGet(() -> phases.number(name))));
    String execution = spark.getLocalProperty(SQLExecution.EXECUTION_ID_KEY());
    Scala.call(
        Catalyst.object("execution.metric.SQLMetrics"),
        "postDriverMetricUpdates",
        spark,
        execution,
        Scala.sequence(new ArrayList<>(metrics.values())));
  }
}
