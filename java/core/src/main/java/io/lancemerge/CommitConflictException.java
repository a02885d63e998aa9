package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * Other writers kept committing first, or the source could not be read again for a retry. Nothing
 * was committed, so it is safe to run the call again.
 */
public final class CommitConflictException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public CommitConflictException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
