package io.lancemerge;

import io.lancemerge.internal.protocol.JsonObject;

/** What a merge did or, after a dry run, would do. */
public final class MergeResult extends WriteResult {
  MergeResult(JsonObject counts) {
    super(counts);
  }

  /** The target rows updated. */
  public long numUpdatedRows() {
    return counts.number("numUpdatedRows");
  }

  /** The target rows deleted. */
  public long numDeletedRows() {
    return counts.number("numDeletedRows");
  }

  /** The source rows that changed nothing. */
  public long numSkippedRows() {
    return counts.number("numSkippedRows");
  }

  /** The source rows dropped in favour of another row with their key. */
  public long numDuplicateRows() {
    return counts.number("numDuplicateRows");
  }

  /** The target rows whose keys were read to find the matches. */
  public long numTargetRowsScanned() {
    return counts.number("numTargetRowsScanned");
  }

  @Override
  public String toString() {
    return describe(
        (", updated=" + numUpdatedRows())
            + (", deleted=" + numDeletedRows())
            + (", skipped=" + numSkippedRows())
            + (", duplicates=" + numDuplicateRows())
            + (", sourceRows=" + numSourceRows())
            + (", targetRowsScanned=" + numTargetRowsScanned()));
  }
}
