package io.lancemerge.spark.internal.cluster;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.util.CollectionAccumulator;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Runs a round's RDD as a Spark job, and brings its results to the driver. They come through an
 * accumulator, which unlike a job's value also has those of tasks that ended before a failure.
 */
final class ResultCollector {
  private static final long POLL_MILLIS = 50;

  /**
   * How long a job may go on after a task has reported a failure. A killed task removes its own
   * files, but Spark drops the result of one that is just finishing, whose files then stay. Letting
   * short tasks end makes that rare.
   */
  private static final long GRACE_MILLIS = 1000;

  private final PermanentFailures failures;

  ResultCollector(PermanentFailures failures) {
    this.failures = failures;
  }

  /** Returns the one value of each partition, in order. */
  <T> List<T> collect(JavaRDD<T> rdd) {
    return collect(rdd, value -> null, result -> {});
  }

  /**
   * The same for tasks that may have written files.
   *
   * @param resultOf the engine's result in a value, if it has one
   * @param discard gets the results of tasks that ran twice or, if the job fails, all that arrived
   */
  <T> List<T> collect(
      JavaRDD<T> rdd,
      java.util.function.Function<T, byte @Nullable []> resultOf,
      Consumer<byte[]> discard) {
    CollectionAccumulator<Tuple2<Integer, T>> received = rdd.context().collectionAccumulator();
    Future<?> job =
        rdd.foreachAsync(value -> received.add(new Tuple2<>(TaskContext.getPartitionId(), value)));
    try {
      await(job);
    } catch (RuntimeException e) {
      cancel(job);
      received.value().stream()
          .map(own -> resultOf.apply(own._2()))
          .filter(Objects::nonNull)
          .forEach(discard);
      throw e;
    }
    List<T> chosen = new ArrayList<>(Collections.nCopies(rdd.getNumPartitions(), null));
    for (Tuple2<Integer, T> own : received.value()) {
      T first = chosen.get(own._1());
      byte[] result = resultOf.apply(own._2());
      if (first == null) {
        chosen.set(own._1(), own._2());
      } else if (result != null && !Arrays.equals(result, resultOf.apply(first))) {
        // An equal one was read from the same held partition, and names the same files.
        discard.accept(result);
      }
    }
    // This refuses a null, so a missing result is never taken for an empty one.
    return List.copyOf(chosen);
  }

  /** Waits for a job, and throws the first permanent failure of its tasks, or else its own. */
  private void await(Future<?> job) {
    try {
      boolean ended = false;
      while (!ended && failures.first() == null) {
        ended = endsWithin(job, POLL_MILLIS);
      }
      LanceMergeException failure = failures.first();
      if (failure != null) {
        endsWithin(job, GRACE_MILLIS);
        throw failure;
      }
      job.get();
    } catch (ExecutionException e) {
      throw JobFailures.translate(e.getCause());
    } catch (InterruptedException e) {
      throw new MergeAbortedException("The call was cancelled", e);
    }
  }

  /** Waits for the cancel to take effect, since results can arrive until then. */
  private static void cancel(Future<?> job) {
    job.cancel(true);
    try {
      endsWithin(job, GRACE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static boolean endsWithin(Future<?> job, long millis) throws InterruptedException {
    try {
      job.get(millis, MILLISECONDS);
      return true;
    } catch (CancellationException | ExecutionException | TimeoutException e) {
      return job.isDone();
    }
  }
}
