package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.CommitConflictException;
import io.lancemerge.CommitStateUnknownException;
import io.lancemerge.DuplicateKeyException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.ResourceLimitException;
import io.lancemerge.SourceException;
import io.lancemerge.StorageException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.UnsupportedTableException;
import io.lancemerge.internal.protocol.JsonObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the protocol's kinds of failure into exceptions. */
final class Failures {
  static final String NOT_COMMITTED = "Nothing was committed.";

  private Failures() {}

  /** The exception for a {@code failed} event. Without a cause from Java, it has the engine's. */
  static LanceMergeException of(JsonObject failure, String message, @Nullable Throwable known) {
    Throwable cause = known != null ? known : NativeCause.chain(failure.optionalTexts("causes"));
    if (!failure.text("kind").equals("invalidInput")) {
      return of(failure.text("kind"), message, cause);
    }
    OptionalLong row = failure.optionalNumber("sourceRow");
    Long sourceRow = row.isPresent() ? row.getAsLong() : null;
    return Access.get().invalidValue(message, cause, sourceRow, failure.optionalText("column"));
  }

  /** The exception for a kind of failure. */
  static LanceMergeException of(String kind, String message, @Nullable Throwable cause) {
    switch (kind) {
      case "invalidInput":
        return new InvalidInputException(message, cause);
      case "duplicateKey":
        return new DuplicateKeyException(message, cause);
      case "aborted":
        return new MergeAbortedException(message, cause);
      case "source":
        return new SourceException(message, cause);
      case "tableNotFound":
        return new TableNotFoundException(message, cause);
      case "unsupportedTable":
        return new UnsupportedTableException(message, cause);
      case "commitConflict":
        return new CommitConflictException(message, cause);
      case "resourceLimit":
        return new ResourceLimitException(message, cause);
      case "storage":
        return new StorageException(message, cause);
      case "commitStateUnknown":
        return new CommitStateUnknownException(message, cause);
      default:
        return new LanceMergeException(message, cause);
    }
  }

  /**
   * Gives the failure of a stream its typed cause. Arrow reports it as an {@code IOException} with
   * only a text, in which the engine's JSON object follows a prefix that may contain braces too.
   */
  static IOException ofStream(IOException reported) {
    LanceMergeException cause;
    String text = String.valueOf(reported.getMessage());
    try {
      byte[] json = text.substring(Math.max(0, text.indexOf("{\""))).getBytes(UTF_8);
      JsonObject failure = new JsonObject(Json.decode(json));
      cause = of(failure, failure.text("message"), null);
    } catch (UncheckedIOException | IllegalStateException notTheEngines) {
      cause = new LanceMergeException(text, reported);
    }
    return new IOException(cause);
  }

  /** The kind from which {@link #of} makes an exception of this class. */
  static String kindOf(LanceMergeException failure) {
    return Stream.of(
            "invalidInput",
            "duplicateKey",
            "aborted",
            "source",
            "tableNotFound",
            "unsupportedTable",
            "commitConflict",
            "resourceLimit",
            "storage")
        .filter(kind -> of(kind, "", null).getClass() == failure.getClass())
        .findAny()
        .orElse("internal");
  }

  /** Adds to the message of a failed write what its kind implies, for those who read only a log. */
  static String withOutcome(String kind, String message) {
    if (kind.equals("commitStateUnknown")
        || kind.equals("internal")
        || message.endsWith(NOT_COMMITTED)) {
      return message;
    }
    return message + (message.endsWith("?") || message.endsWith(".") ? " " : ". ") + NOT_COMMITTED;
  }

  static MergeAbortedException interrupted(@Nullable Throwable cause) {
    return aborted("its thread was interrupted", cause);
  }

  static MergeAbortedException aborted(String reason, @Nullable Throwable cause) {
    return new MergeAbortedException(
        "The call was cancelled because " + reason + ". " + NOT_COMMITTED, cause);
  }
}
