package io.lancemerge.spark;

import io.lancemerge.InsertResult;
import io.lancemerge.LanceMergeException;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.TableHandle;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * An insert from Spark, made by {@link SparkLance#insert()}. Each partition writes its own files,
 * with no shuffle, and the table keeps the Dataset's order.
 *
 * <p>{@code parallelism}, {@code memoryLimit} and {@code tempDirectory} hold for each task.
 */
public final class SparkInsertBuilder extends WriteBuilder<SparkInsertBuilder> {
  private final TableLocation location;
  private boolean overwrite;

  SparkInsertBuilder(TableLocation location) {
    this.location = location;
  }

  /** Replaces the table's rows instead of adding to them. Earlier versions remain readable. */
  public SparkInsertBuilder overwrite() {
    overwrite = true;
    return this;
  }

  /**
   * Adds a Dataset's rows to the table in one atomic commit. If there is no table, it first creates
   * an empty one with the Dataset's columns, all nullable; that table stays if the insert fails.
   *
   * @throws LanceMergeException whose class tells whether any row was committed
   */
  public InsertResult execute(Dataset<Row> source) {
    SparkCall call = SparkCall.insert(location, this, source, overwrite);
    try (TableHandle table = location.openOrCreate(ArrowSchemas.toStore(source.schema()))) {
      return Access.get().insertResult(SparkCluster.drive(table, call, source, this));
    }
  }
}
