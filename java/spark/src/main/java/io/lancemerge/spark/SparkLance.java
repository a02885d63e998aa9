package io.lancemerge.spark;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.TableOptions;
import io.lancemerge.spark.internal.table.TableLocation;

/**
 * A Lance table that Spark jobs write to. The executors match and write the rows, and the driver
 * commits once. Immutable, and it holds nothing that needs closing.
 *
 * <pre>{@code
 * SparkLance.table("s3://lake/orders.lance")
 *     .mergeInsert("id")
 *     .whenMatchedUpdateAll()
 *     .whenNotMatchedInsertAll()
 *     .execute(changes);
 * }</pre>
 */
public final class SparkLance {
  private final TableLocation location;

  private SparkLance(TableLocation location) {
    this.location = location;
  }

  /** Names a table with the default options; see {@link #table(String, TableOptions)}. */
  public static SparkLance table(String uri) {
    return table(uri, TableOptions.builder().build());
  }

  /**
   * Names the table at a path, a {@code file:} URI or an {@code s3:} URI, which the driver and all
   * executors must be able to reach. Nothing is read until a builder is executed.
   */
  public static SparkLance table(String uri, TableOptions options) {
    return new SparkLance(new TableLocation(required(uri, "uri"), required(options, "options")));
  }

  /** Starts a merge that matches rows on these columns. The names are literal, not SQL. */
  public SparkMergeBuilder mergeInsert(String... keys) {
    return new SparkMergeBuilder(location, keys);
  }

  /** Starts an insert, which creates the table if there is none. */
  public SparkInsertBuilder insert() {
    return new SparkInsertBuilder(location);
  }

  /** Shows the table's URI, without credentials or parameters such as {@code ?token=1}. */
  @Override
  public String toString() {
    return "SparkLance{" + location + "}";
  }
}
