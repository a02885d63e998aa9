package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The base of this library's exceptions. Each subclass says what the failure means for the table.
 *
 * <p>This class itself is thrown when the library cannot start in this JVM, with the fix in its
 * message, and for a bug in the engine.
 */
public class LanceMergeException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public LanceMergeException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
