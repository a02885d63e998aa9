package io.lancemerge;

/** How a merge stores updates. The table holds the same rows afterwards in every mode. */
public enum WriteMode {
  /** Chooses the cheaper of the other two. */
  AUTO,
  /** Marks the old rows as deleted and writes whole new ones. Suits updates of few rows. */
  REWRITE_ROWS,
  /** Rewrites the updated columns of each touched fragment. Suits a few columns of many rows. */
  REWRITE_COLUMNS
}
