package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The source could not be read. Nothing was committed. If a reader or supplier threw, that
 * throwable is the cause.
 */
public final class SourceException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public SourceException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
