package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.read.ReadableTable;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import org.jspecify.annotations.Nullable;

/** A table that statements can change, with the options that they are to run with. */
public abstract class StatementTarget extends ReadableTable {
  private final SourceOptions options;

  /** A null version is the latest. */
  protected StatementTarget(TableLocation location, @Nullable Long version, SourceOptions options) {
    super(location, version);
    this.options = options;
  }

  /** Those of its catalog, or of the call that named it. */
  public final SourceOptions options() {
    return options;
  }
}
