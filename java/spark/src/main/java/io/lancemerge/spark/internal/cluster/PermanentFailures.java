package io.lancemerge.spark.internal.cluster;

import io.lancemerge.DuplicateKeyException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.UnsupportedTableException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.util.CollectionAccumulator;
import org.jspecify.annotations.Nullable;

/**
 * Carries to the driver the failures that another attempt at a task would only repeat. A task
 * reports such a failure here and then succeeds, because Spark would run it again if it threw.
 */
final class PermanentFailures implements Serializable {
  private static final long serialVersionUID = 1L;

  private final CollectionAccumulator<LanceMergeException> reported;

  PermanentFailures(SparkContext spark) {
    reported = spark.collectionAccumulator();
  }

  /** In a task: reports the failure if it is permanent, and otherwise throws it. */
  void reportOrThrow(LanceMergeException failure) {
    boolean killed = TaskContext.get().isInterrupted() || Thread.currentThread().isInterrupted();
    boolean permanent =
        failure instanceof InvalidInputException
            || failure instanceof DuplicateKeyException
            || failure instanceof MergeAbortedException
            || failure instanceof UnsupportedTableException;
    if (killed || !permanent) {
      throw failure;
    }
    reported.add(failure);
  }

  /** In a task: the items up to a permanent failure, which is reported. */
  <T> Iterator<T> untilFailure(Iterator<T> items) {
    return Pull.of(
        () -> {
          try {
            return items.hasNext() ? List.of(items.next()) : null;
          } catch (LanceMergeException e) {
            reportOrThrow(e);
            return null;
          }
        });
  }

  /** On the driver: the first failure that a task has reported, or null. */
  @Nullable LanceMergeException first() {
    return reported.isZero() ? null : reported.value().get(0);
  }
}
