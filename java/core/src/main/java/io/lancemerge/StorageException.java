package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The table's files could not be read or written, or its catalog or its supplier of credentials
 * failed. Nothing was committed, so it is safe to run the call again once the store works.
 */
public final class StorageException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public StorageException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
