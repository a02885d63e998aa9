package io.lancemerge.spark.internal.cluster;

import io.lancemerge.internal.Arguments;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** The rows that a call writes. They may have been computed from the table. */
public interface SourceRows extends AutoCloseable {
  /** Their columns. */
  StructType columns();

  /** The rows for an attempt on a version. */
  Dataset<Row> rowsFor(long version);

  /** Whether another version gives other rows. */
  default boolean dependOnVersion() {
    return false;
  }

  /** For a merge by address: the addresses of those rows that matter to it, or null if any may. */
  default @Nullable Dataset<Row> relevant(long version, byte[] rows) {
    return null;
  }

  /** Hears that held blocks have come out differently. Returns whether it has changed its rows. */
  default boolean renew() {
    return false;
  }

  @Override
  default void close() {}

  /** The rows of a Dataset, on any version. */
  static SourceRows of(Dataset<Row> rows) {
    if (Arguments.required(rows, "source").isStreaming()) {
      throw Arguments.invalid(
          "The Dataset is a stream. Write it with writeStream().format(\"lance-merge\"), or pass each of its batches from foreachBatch");
    }
    return new SourceRows() {
      @Override
      public StructType columns() {
        return rows.schema();
      }

      @Override
      public Dataset<Row> rowsFor(long version) {
        // A new plan, because the Dataset's own would reuse the shuffles of its earlier actions.
        return rows.alias("source");
      }
    };
  }
}
