package io.lancemerge.spark;

import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.SourceException;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkException;

/** Turns the failure of a Spark job into the library's exception. */
final class JobFailures {
  /** Spark 3.5 has only the message to show that a job was cancelled. */
  private static final Pattern CANCELLED = Pattern.compile("(\\[\\w+] )?Job \\d+ cancelled");

  private JobFailures() {}

  /**
   * Finds the engine's exception or a cancel among the causes. All else is the source's failure.
   */
  static LanceMergeException translate(Throwable thrown) {
    for (Throwable cause : ExceptionUtils.getThrowables(thrown)) {
      if (cause instanceof LanceMergeException) {
        return (LanceMergeException) cause;
      }
      if (cause instanceof SparkException
          && CANCELLED.matcher(String.valueOf(cause.getMessage())).lookingAt()) {
        return new MergeAbortedException("The Spark job was cancelled", thrown);
      }
    }
    return new SourceException(
        "The Spark job failed: " + ExceptionUtils.getRootCauseMessage(thrown), thrown);
  }
}
