package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * Two source rows with one key would both have acted. Nothing was committed. Remove the duplicates,
 * or choose between them with {@link MergeBuilder#latestBy} or {@link MergeBuilder#duplicateKeys}.
 */
public final class DuplicateKeyException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public DuplicateKeyException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
