package io.lancemerge.spark;

import io.lancemerge.LanceMergeException;
import io.lancemerge.internal.Message;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;

/**
 * Builds the RDD of each round of one call. The source's shuffle is kept between rounds, so a lost
 * race does not compute the Dataset again.
 */
final class Stages {
  /** The target rows that one map task reads, unless one fragment has more. */
  private static final long ROWS_PER_SCAN = 1 << 20;

  /** The target rows for which a merge adds a partition. */
  private static final long ROWS_PER_PARTITION = 4 << 20;

  private final Job job;
  private final JavaRDD<InternalRow> rows;
  private final CollectionAccumulator<LanceMergeException> failures;
  private @Nullable JavaPairRDD<long[], byte[]> sourceBlocks;
  private @Nullable String keyTypes;

  /** Tasks add their final failures to {@code failures}, and then yield no part. */
  Stages(Job job, JavaRDD<InternalRow> rows, CollectionAccumulator<LanceMergeException> failures) {
    this.job = job;
    this.rows = rows;
    this.failures = failures;
  }

  /** An RDD with one part in each partition. Computing it writes the round's files. */
  JavaRDD<Part> round(Message round, LongAccumulator scanned) {
    // Tasks capture these locals, and not this object.
    Job job = this.job;
    CollectionAccumulator<LanceMergeException> failures = this.failures;
    Map<String, Object> pin = round.child("pin").fields();
    if (!job.isMerge()) {
      return rows.mapPartitions(
          own -> write(new Task(job, pin), job.rowSchema(), own, 0, failures));
    }

    List<List<Long>> fragments = fragments(round);
    if (sourceBlocks == null || !round.text("keyTypes").equals(keyTypes)) {
      keyTypes = round.text("keyTypes");
      int count = choosePartitions(fragments);
      sourceBlocks =
          Address.deliver(
              rows.mapPartitionsToPair(
                  own -> new Outbox(new Task(job, pin).routeSource(own, count), count, failures)),
              count);
    }
    int partitions = sourceBlocks.getNumPartitions();
    List<List<Long>> groups = group(fragments);
    int targetTasks = Math.max(1, groups.size());
    int sourceTasks = rows.getNumPartitions();
    JavaPairRDD<long[], byte[]> targetKeys =
        JavaSparkContext.fromSparkContext(rows.context())
            .parallelize(groups, targetTasks)
            .mapPartitionsToPair(
                own ->
                    new Outbox(
                        new Task(job, pin).routeTarget(own, partitions, scanned::add),
                        partitions,
                        failures));
    return Address.deliver(targetKeys, partitions)
        .zipPartitions(
            sourceBlocks,
            (target, source) -> {
              Inbox inbox = new Inbox(target, source);
              OptionalLong digest = inbox.unseal(targetTasks, sourceTasks);
              return digest.isPresent()
                  ? write(new Task(job, pin), Inbox.SCHEMA, inbox, digest.getAsLong(), failures)
                  : Collections.emptyIterator();
            });
  }

  private static Iterator<Part> write(
      Task task,
      Schema schema,
      Iterator<InternalRow> rows,
      long digest,
      CollectionAccumulator<LanceMergeException> failures)
      throws Exception {
    try {
      String content = task.runPart(schema, rows);
      return List.of(new Part(TaskContext.getPartitionId(), content, digest)).iterator();
    } catch (LanceMergeException e) {
      if (!Task.isFinal(e)) {
        throw e;
      }
      failures.add(e);
      return Collections.emptyIterator();
    }
  }

  /** Each partition writes files of its own, so a small merge gets no more than it needs. */
  private int choosePartitions(List<List<Long>> fragments) {
    long targetRows = fragments.stream().mapToLong(fragment -> fragment.get(1)).sum();
    long wanted = Math.max(rows.getNumPartitions(), 1 + targetRows / ROWS_PER_PARTITION);
    return (int) Math.min(wanted, SQLConf.get().numShufflePartitions());
  }

  /** Pairs of an id and a number of rows. */
  @SuppressWarnings("unchecked")
  private static List<List<Long>> fragments(Message round) {
    return (List<List<Long>>) round.fields().get("fragments");
  }

  /** The ids of the fragments for each map task. */
  private static List<List<Long>> group(List<List<Long>> fragments) {
    List<List<Long>> groups = new ArrayList<>();
    long filled = 0;
    for (List<Long> fragment : fragments) {
      if (groups.isEmpty() || filled + fragment.get(1) > ROWS_PER_SCAN) {
        groups.add(new ArrayList<>());
        filled = 0;
      }
      groups.get(groups.size() - 1).add(fragment.get(0));
      filled += fragment.get(1);
    }
    return groups;
  }
}
