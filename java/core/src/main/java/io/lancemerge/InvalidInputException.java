package io.lancemerge;

import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * A schema, value, expression or option was refused. Nothing was committed, and the same input will
 * be refused again.
 */
public final class InvalidInputException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  private final @Nullable Long sourceRow;
  private final @Nullable String column;

  /** Creates the exception; the cause may be null. */
  public InvalidInputException(String message, @Nullable Throwable cause) {
    this(message, cause, null, null);
  }

  InvalidInputException(
      String message,
      @Nullable Throwable cause,
      @Nullable Long sourceRow,
      @Nullable String column) {
    super(message, cause);
    this.sourceRow = sourceRow;
    this.column = column;
  }

  /** If one source row is to blame, its place in the source, from 0 and before any filter. */
  public OptionalLong sourceRow() {
    return sourceRow == null ? OptionalLong.empty() : OptionalLong.of(sourceRow);
  }

  /** If one value is to blame, its column. */
  public Optional<String> column() {
    return Optional.ofNullable(column);
  }
}
