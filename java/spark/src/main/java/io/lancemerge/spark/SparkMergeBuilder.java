package io.lancemerge.spark;

import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.internal.Access;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.TableWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * A merge from Spark, made by {@link SparkLance#mergeInsert}. {@link MergeBuilder} describes its
 * clauses.
 *
 * <p>{@code parallelism}, {@code memoryLimit} and {@code tempDirectory} hold for each task. The
 * source is held until the call ends, so {@code spillForRetry} has no effect.
 */
public final class SparkMergeBuilder extends MergeBuilder<SparkMergeBuilder> {
  private final TableLocation location;

  SparkMergeBuilder(TableLocation location, String... keys) {
    super(keys);
    this.location = location;
  }

  /**
   * Merges a Dataset into the table's latest version, in one atomic commit. Interrupting the thread
   * cancels the call and its Spark jobs.
   *
   * @throws LanceMergeException whose class tells whether anything was committed
   */
  public MergeResult execute(Dataset<Row> source) {
    return run(source, false);
  }

  /** Counts what {@link #execute} would do, and writes nothing. It computes the Dataset. */
  public MergeResult dryRun(Dataset<Row> source) {
    return run(source, true);
  }

  private MergeResult run(Dataset<Row> source, boolean dryRun) {
    Access access = Access.get();
    TableWriter writer = new TableWriter(location, access.options(this), access.listener(this));
    return access.mergeResult(
        writer.merge(source, access.mergeSpec(this), dryRun, TableWriter.IfMissing.FAIL));
  }
}
