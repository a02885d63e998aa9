package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * A schema, value, expression or option was refused. Nothing was committed, and the same input will
 * be refused again.
 */
public final class InvalidInputException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public InvalidInputException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
