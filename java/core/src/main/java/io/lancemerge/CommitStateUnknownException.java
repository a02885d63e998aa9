package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The store failed during the commit, and again when asked whether the commit had happened. The
 * change may be in the table, so its files were kept. Check the table before running the call
 * again, unless the call is {@link WriteBuilder#idempotent idempotent}.
 */
public final class CommitStateUnknownException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public CommitStateUnknownException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
