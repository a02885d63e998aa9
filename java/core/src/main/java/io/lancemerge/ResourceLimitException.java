package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The call ran out of memory or disk space. Nothing was committed. See {@link
 * WriteBuilder#memoryLimit} and {@link WriteBuilder#tempDirectory}.
 */
public final class ResourceLimitException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public ResourceLimitException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
