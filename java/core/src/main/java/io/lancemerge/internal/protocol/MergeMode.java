package io.lancemerge.internal.protocol;

/** How far a request takes a merge. */
public enum MergeMode {
  /** Writes and commits. */
  EXECUTE("execute"),
  /** Reads the source and counts, but writes nothing. */
  DRY_RUN("dryRun"),
  /** Describes the plan, from the source's schema alone. */
  EXPLAIN("explain");

  final String wireName;

  MergeMode(String wireName) {
    this.wireName = wireName;
  }
}
