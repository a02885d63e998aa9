package io.lancemerge.spark.internal.write;

import io.lancemerge.MergeAbortedException;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.spark.internal.cluster.JobFailures;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** What Spark expects of a write that runs inside a batch of a streaming query. */
public final class StreamBatches {
  private StreamBatches() {}

  /** Runs a write of a source, in a stream or outside one. */
  public static JsonObject run(Dataset<Row> source, Supplier<JsonObject> write) {
    if (Catalyst.streamId(source.sparkSession()) == null) {
      return write.get();
    }
    try {
      JsonObject counts = write.get();
      if (counts.flag("alreadyApplied")) {
        // Operators such as dropDuplicates store their state only as their rows are read.
        source.alias("source").queryExecution().toRdd().count();
      }
      return counts;
    } catch (MergeAbortedException e) {
      if (Thread.interrupted() || (e.getCause() != null && JobFailures.isCancel(e.getCause()))) {
        // Spark takes only an interrupt's own exception for the end of a query that was stopped.
        throw Scala.rethrow(new InterruptedException(e.getMessage()).initCause(e));
      }
      throw e;
    }
  }
}
