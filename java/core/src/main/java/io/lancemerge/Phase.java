package io.lancemerge;

/** A stage of a merge or insert. Stages may overlap, and a retry may repeat them. */
public enum Phase {
  /** Reading the source and binding its columns to the table's. */
  READ,
  /** Finding the target rows that have the source's keys. */
  MATCH,
  /** Evaluating the clauses. */
  DECIDE,
  /** Writing data files and deletions. */
  WRITE,
  /** Publishing the new version. */
  COMMIT
}
