package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The table uses a feature or a store that this library cannot write safely. Nothing was written.
 */
public final class UnsupportedTableException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public UnsupportedTableException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
