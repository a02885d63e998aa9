package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * There is no table at the URI. Check the URI and the storage options, or use {@link
 * LanceTable#create}.
 */
public final class TableNotFoundException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public TableNotFoundException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
