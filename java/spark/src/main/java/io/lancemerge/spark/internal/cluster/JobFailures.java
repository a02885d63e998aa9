package io.lancemerge.spark.internal.cluster;

import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.SourceException;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkException;

/** Turns the failure of a Spark job into the library's exception. */
public final class JobFailures {
  /** Spark 3.5 has only the message to show that a job was cancelled. */
  private static final Pattern CANCELLED = Pattern.compile("(\\[\\w+] )?Job \\d+ cancelled");

  private JobFailures() {}

  /** Whether this is how Spark says that a job was cancelled. */
  public static boolean isCancel(Throwable thrown) {
    return thrown instanceof SparkException
        && CANCELLED.matcher(String.valueOf(thrown.getMessage())).lookingAt();
  }

  /**
   * Finds the engine's exception or a cancel among the causes. All else is the source's failure.
   */
  static LanceMergeException translate(Throwable thrown) {
    for (Throwable cause : ExceptionUtils.getThrowables(thrown)) {
      if (cause instanceof LanceMergeException) {
        return (LanceMergeException) cause;
      }
      if (isCancel(cause)) {
        return new MergeAbortedException("The Spark job was cancelled", thrown);
      }
    }
    return new SourceException(
        "The Spark job failed: " + ExceptionUtils.getRootCauseMessage(thrown), thrown);
  }
}
