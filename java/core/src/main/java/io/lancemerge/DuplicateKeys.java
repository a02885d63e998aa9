package io.lancemerge;

/** What a merge does with source rows that share a key. */
public enum DuplicateKeys {
  /** Throws {@link DuplicateKeyException} if two of them would act, even on a new key. */
  FAIL,
  /** Keeps the first in source order, before any clause is evaluated. */
  KEEP_FIRST,
  /** Keeps the last in source order, before any clause is evaluated. */
  KEEP_LAST,
  /** As standard SQL: inserts every row of a new key, and fails if two act on one target row. */
  ALLOW_NEW
}
