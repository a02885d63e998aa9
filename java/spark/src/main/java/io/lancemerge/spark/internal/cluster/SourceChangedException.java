package io.lancemerge.spark.internal.cluster;

import org.apache.commons.lang3.exception.ExceptionUtils;

/** Thrown in a task whose held blocks were lost, and came out differently the next time. */
final class SourceChangedException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  SourceChangedException(int partition) {
    super("The rows of partition " + partition + " were lost, and Spark has computed others");
  }

  static boolean isCauseOf(Throwable thrown) {
    return ExceptionUtils.indexOfType(thrown, SourceChangedException.class) >= 0;
  }
}
