package io.lancemerge.spark.internal.source;

import io.lancemerge.internal.Arguments;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import io.lancemerge.spark.internal.write.TableWriter;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.streaming.OutputMode;

/**
 * Writes each batch of a stream once: the query's id and the batch's are committed with its rows.
 */
final class StreamSink implements Sink {
  private final SourceOptions options;
  private final TableLocation location;
  private final boolean overwrite;

  StreamSink(SourceOptions options, OutputMode mode) {
    options.checkForWrite();
    if (options.writeOptions().idempotent != null || options.writeOptions().expectVersion != null) {
      throw Arguments.invalid(
          "A stream commits many versions, each with its own marker, so it takes neither idempotent nor expectVersion");
    } else if (mode.equals(OutputMode.Update()) && !options.isMerge()) {
      throw Arguments.invalid(
          "The output mode update needs the option mergeKeys or merge, to find the rows that it replaces");
    }
    this.options = options;
    location = options.location();
    overwrite = mode.equals(OutputMode.Complete()) && !options.isMerge();
  }

  @Override
  public void addBatch(long batch, Dataset<Row> data) {
    SparkSession spark = data.sparkSession();
    // Only the batch's own plan has the stream's state and watermark.
    Dataset<Row> rows = Catalyst.dataset(spark, data.queryExecution().toRdd(), data.schema());
    String query = Objects.requireNonNull(Catalyst.streamId(spark));
    SourceOptions once =
        options.and(Map.of("idempotent.appId", query, "idempotent.version", Long.toString(batch)));
    DatasetWrite.run(location, once, rows, overwrite, TableWriter.IfMissing.CREATE);
  }

  @Override
  public String toString() {
    return "lance-merge[" + location + "]";
  }
}
