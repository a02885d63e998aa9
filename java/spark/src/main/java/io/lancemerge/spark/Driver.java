package io.lancemerge.spark;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.lancemerge.CommitConflictException;
import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.SourceException;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Cluster;
import io.lancemerge.internal.Message;
import io.lancemerge.internal.TableHandle;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** Answers the engine's rounds with Spark jobs. Retries and the commit are the engine's. */
final class Driver implements Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  /** How often a round may run before its partitions must agree on the source. */
  private static final int MAX_RUNS = 4;

  private static final long POLL_MILLIS = 50;

  /**
   * How long a job may go on after a task has reported a failure. A killed task removes its own
   * files, but Spark drops the part of one that is just finishing, so it is tidier to let short
   * tasks end.
   */
  private static final long GRACE_MILLIS = 1000;

  /** Spark 3.5 has only the message to show that a job was cancelled. */
  private static final Pattern CANCELLED = Pattern.compile("(\\[\\w+] )?Job \\d+ cancelled");

  private final Job job;
  private final SparkContext spark;
  private final QueryExecution query;
  private final CollectionAccumulator<LanceMergeException> failures;
  private @Nullable Stages stages;

  /** The source that the last written files came from. */
  private long writtenDigest;

  private Driver(Job job, Dataset<Row> source) {
    this.job = job;
    spark = source.sparkSession().sparkContext();
    // A new plan, because the Dataset's own would reuse the shuffles of its earlier actions.
    query = source.alias("source").queryExecution();
    failures = spark.collectionAccumulator();
  }

  /** Runs a whole call, and returns its counts. */
  static Message run(TableHandle table, Job job, Dataset<Row> source, WriteBuilder<?> builder) {
    return table.drive(job.describe(), new Driver(job, source), Access.get().listener(builder));
  }

  @Override
  public long run(Message round, List<String> parts, List<String> discarded) {
    // This thread has a copy of the caller's job group, pool and tags, so theirs do not change.
    String tag = "lance-merge-" + UUID.randomUUID();
    spark.addJobTag(tag);
    spark.setInterruptOnCancel(true);
    spark.setCallSite(job.toString());
    LongAccumulator scanned = spark.longAccumulator();
    try {
      List<Part> agreed =
          SQLExecution.withNewExecutionId(
              query, Option.apply("lance-merge"), () -> runUntilAgreed(round, scanned, discarded));
      agreed.forEach(part -> parts.add(part.content));
      return scanned.sum();
    } catch (Exception e) {
      if (!spark.isStopped()) {
        spark.cancelJobsWithTag(tag);
      }
      throw explain(e);
    }
  }

  /**
   * After an executor is lost, Spark computes its share of the source again. If that gives other
   * rows, partitions that finished before and after the loss do not belong together.
   */
  private List<Part> runUntilAgreed(
      Message round, LongAccumulator scanned, List<String> discarded) {
    if (stages == null) {
      stages = new Stages(job, query.toRdd().toJavaRDD(), failures);
    }
    JavaRDD<Part> writes = stages.round(round, scanned);
    boolean probe = round.child("pin").flag("probe");
    for (int run = 0; run < MAX_RUNS; run++) {
      List<Part> parts = collect(writes, discarded);
      long wanted = probe || parts.isEmpty() ? writtenDigest : parts.get(0).sourceDigest;
      if (parts.stream().allMatch(part -> part.sourceDigest == wanted)) {
        writtenDigest = wanted;
        return parts;
      }
      parts.forEach(part -> discarded.add(part.content));
      if (probe) {
        throw new CommitConflictException(
            "Another writer committed first, and the rows needed to check against it were lost"
                + " with an executor and came out differently. Run the merge again",
            null);
      }
      LOG.warn("Part of the source changed when Spark computed it again; repeating the {}", job);
    }
    throw new SourceException(
        "Spark kept losing parts of the source, and they came out differently each time."
            + " Checkpoint the Dataset before the merge",
        null);
  }

  /**
   * Runs a job, and returns one part for each partition. They come through an accumulator, which
   * unlike a job's result also has those that were written before a failure.
   */
  private List<Part> collect(JavaRDD<Part> writes, List<String> discarded) {
    CollectionAccumulator<Part> received = spark.collectionAccumulator();
    Part[] chosen = new Part[writes.getNumPartitions()];
    Future<?> running = writes.foreachAsync(received::add);
    try {
      await(running);
    } catch (RuntimeException e) {
      stop(running);
      received.value().forEach(part -> discarded.add(part.content));
      throw e;
    }
    for (Part part : received.value()) {
      if (chosen[part.partition] == null) {
        chosen[part.partition] = part;
      } else {
        discarded.add(part.content);
      }
    }
    // A missing part fails here, and is never taken for an empty one.
    return List.of(chosen);
  }

  /** Waits for a job, and throws the first final failure of its tasks, or else its own. */
  private void await(Future<?> running) {
    try {
      boolean ended = false;
      while (!ended && failures.isZero()) {
        ended = endsWithin(running, POLL_MILLIS);
      }
      if (failures.isZero()) {
        running.get();
        return;
      }
      endsWithin(running, GRACE_MILLIS);
      throw failures.value().get(0);
    } catch (ExecutionException e) {
      throw explain(e.getCause());
    } catch (InterruptedException e) {
      throw new MergeAbortedException("The call was cancelled", e);
    }
  }

  /** Spark takes in parts until it has acted on the cancel. */
  private static void stop(Future<?> running) {
    running.cancel(true);
    try {
      endsWithin(running, GRACE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static boolean endsWithin(Future<?> running, long millis) throws InterruptedException {
    try {
      running.get(millis, MILLISECONDS);
      return true;
    } catch (CancellationException | ExecutionException | TimeoutException e) {
      return running.isDone();
    }
  }

  /** Finds the engine's exception inside Spark's. Anything else is a failure of the source. */
  private static LanceMergeException explain(Throwable thrown) {
    for (Throwable link : ExceptionUtils.getThrowables(thrown)) {
      if (link instanceof LanceMergeException) {
        return (LanceMergeException) link;
      }
      if (link instanceof SparkException
          && CANCELLED.matcher(String.valueOf(link.getMessage())).lookingAt()) {
        return new MergeAbortedException("The Spark job was cancelled", thrown);
      }
    }
    return new SourceException(
        "The Spark job failed: " + ExceptionUtils.getRootCauseMessage(thrown), thrown);
  }
}
