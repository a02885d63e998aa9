package io.lancemerge.spark;

import io.lancemerge.InsertResult;
import io.lancemerge.LanceMergeException;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.TableWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * An insert from Spark, made by {@link SparkLance#insert()}. Large partitions write their own
 * files, and small ones share theirs. There is no shuffle, and the table keeps the Dataset's order.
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
    Access access = Access.get();
    TableWriter writer = new TableWriter(location, access.options(this), access.listener(this));
    return access.insertResult(writer.insert(source, overwrite, TableWriter.IfMissing.CREATE));
  }
}
