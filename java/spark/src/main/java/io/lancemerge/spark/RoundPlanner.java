package io.lancemerge.spark;

import io.lancemerge.LanceMergeException;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundContext;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;

/**
 * Builds the RDD of each round of one call. The source's shuffle is kept between rounds, so a lost
 * race does not compute the Dataset again.
 */
final class RoundPlanner {
  /** The target rows for which a merge adds a partition. */
  private static final long ROWS_PER_PARTITION = 4 << 20;

  private final SparkCall call;
  private final JavaRDD<InternalRow> source;
  private final PermanentFailures failures;
  private @Nullable JavaPairRDD<long[], byte[]> sourceBlocks;
  private @Nullable String keyTypes;

  RoundPlanner(SparkCall call, JavaRDD<InternalRow> source, PermanentFailures failures) {
    this.call = call;
    this.source = source;
    this.failures = failures;
  }

  /**
   * An RDD that runs the round when it is computed. Each partition has one result, or none after a
   * permanent failure.
   *
   * @param scanned counts the table rows whose keys are read
   */
  JavaRDD<PartitionResult> plan(Round round, LongAccumulator scanned) {
    // Tasks capture these locals, and not this object.
    SparkCall call = this.call;
    PermanentFailures failures = this.failures;
    RoundContext context = round.context();
    if (!call.clusterCall().isMerge()) {
      return source.mapPartitions(
          rows ->
              runPartition(new ExecutorSteps(call, context), call.rowSchema(), rows, 0, failures));
    }

    if (sourceBlocks == null || !round.keyTypes().equals(keyTypes)) {
      keyTypes = round.keyTypes();
      sourceBlocks = shuffleSource(context, choosePartitions(round.targetRows()));
    }
    int sourceTasks = source.getNumPartitions();
    int targetTasks = Math.max(1, round.scans().size());
    return shuffleTarget(round, targetTasks, sourceBlocks.getNumPartitions(), scanned)
        .zipPartitions(
            sourceBlocks,
            (ofTarget, ofSource) -> {
              IncomingBlocks blocks = new IncomingBlocks(ofTarget, ofSource);
              OptionalLong digest = blocks.readCompletions(targetTasks, sourceTasks);
              if (digest.isEmpty()) {
                return Collections.emptyIterator();
              }
              ExecutorSteps steps = new ExecutorSteps(call, context);
              return runPartition(
                  steps, IncomingBlocks.SCHEMA, blocks, digest.getAsLong(), failures);
            });
  }

  private JavaPairRDD<long[], byte[]> shuffleSource(RoundContext context, int partitions) {
    SparkCall call = this.call;
    PermanentFailures failures = this.failures;
    JavaPairRDD<long[], byte[]> blocks =
        source.mapPartitionsToPair(
            rows -> {
              ExecutorSteps steps = new ExecutorSteps(call, context);
              return new OutgoingBlocks(steps.routeSource(rows, partitions), partitions, failures);
            });
    return ShuffleKey.shuffle(blocks, partitions);
  }

  private JavaPairRDD<long[], byte[]> shuffleTarget(
      Round round, int tasks, int partitions, LongAccumulator scanned) {
    SparkCall call = this.call;
    PermanentFailures failures = this.failures;
    RoundContext context = round.context();
    JavaPairRDD<long[], byte[]> blocks =
        JavaSparkContext.fromSparkContext(source.context())
            .parallelize(round.scans(), tasks)
            .mapPartitionsToPair(
                scans -> {
                  ExecutorSteps steps = new ExecutorSteps(call, context);
                  return new OutgoingBlocks(
                      steps.routeTarget(scans, partitions, scanned::add), partitions, failures);
                });
    return ShuffleKey.shuffle(blocks, partitions);
  }

  private static Iterator<PartitionResult> runPartition(
      ExecutorSteps steps,
      Schema schema,
      Iterator<InternalRow> rows,
      long sourceDigest,
      PermanentFailures failures)
      throws Exception {
    try {
      byte[] change = steps.runPartition(schema, rows);
      return List.of(new PartitionResult(TaskContext.getPartitionId(), change, sourceDigest))
          .iterator();
    } catch (LanceMergeException e) {
      failures.reportOrThrow(e);
      return Collections.emptyIterator();
    }
  }

  /** Each partition writes files of its own, so a small merge gets no more than it needs. */
  private int choosePartitions(long targetRows) {
    long wanted = Math.max(source.getNumPartitions(), 1 + targetRows / ROWS_PER_PARTITION);
    return (int) Math.min(wanted, SQLConf.get().numShufflePartitions());
  }
}
