package io.lancemerge.spark.internal.cluster;

import io.lancemerge.LanceMergeException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.Partitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Sends blocks to the partitions that the engine has cut them for. A partition gets its blocks in
 * the order of the tasks that sent them.
 *
 * <p>A key is a {@code long[]} because every serializer of Spark's knows that class.
 */
final class Shuffle {
  /** Comes before all blocks, and tells a partition not to start. */
  private static final long FAILED = -1;

  private Shuffle() {}

  /**
   * Runs a map task for each partition of {@code inputs}.
   *
   * @param route gives lists that have a block, or no bytes, for each partition
   */
  static JavaPairRDD<long[], byte[]> of(
      JavaRDD<byte[]> inputs,
      int partitions,
      PermanentFailures failures,
      FlatMapFunction<Iterator<byte[]>, List<byte[]>> route) {
    return inputs
        .mapPartitionsToPair(own -> send(route.call(own), partitions, failures))
        .repartitionAndSortWithinPartitions(
            new ByPartition(partitions), (Comparator<long[]> & Serializable) Arrays::compare);
  }

  private static Iterator<Tuple2<long[], byte[]>> send(
      Iterator<List<byte[]>> cuts, int partitions, PermanentFailures failures) {
    int sender = TaskContext.getPartitionId();
    long[] sent = {0};
    return Pull.of(
        () -> {
          List<Tuple2<long[], byte[]>> records = new ArrayList<>();
          try {
            if (sent[0] == FAILED || !cuts.hasNext()) {
              return null;
            }
            List<byte[]> blocks = cuts.next();
            for (int to = 0; to < partitions; to++) {
              if (blocks.get(to).length > 0) {
                records.add(new Tuple2<>(new long[] {to, sender, sent[0]}, blocks.get(to)));
              }
            }
            sent[0]++;
          } catch (LanceMergeException e) {
            failures.reportOrThrow(e);
            sent[0] = FAILED;
            for (int to = 0; to < partitions; to++) {
              records.add(new Tuple2<>(new long[] {to, FAILED}, new byte[0]));
            }
          }
          return records;
        });
  }

  /** The blocks that a partition has received, or null if a map task has failed for good. */
  static @Nullable Iterator<byte[]> received(Iterator<Tuple2<long[], byte[]>> records) {
    List<Tuple2<long[], byte[]>> first = records.hasNext() ? List.of(records.next()) : List.of();
    if (!first.isEmpty() && first.get(0)._1()[1] == FAILED) {
      return null;
    }
    return Pull.flatMap(Pull.concat(first.iterator(), records), record -> List.of(record._2()));
  }

  private static final class ByPartition extends Partitioner {
    private static final long serialVersionUID = 1L;

    private final int partitions;

    ByPartition(int partitions) {
      this.partitions = partitions;
    }

    @Override
    public int numPartitions() {
      return partitions;
    }

    @Override
    public int getPartition(Object key) {
      return (int) ((long[]) key)[0];
    }
  }
}
