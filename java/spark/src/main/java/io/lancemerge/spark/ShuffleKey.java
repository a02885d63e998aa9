package io.lancemerge.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.JavaPairRDD;

/**
 * The keys of the shuffle. A partition receives first a completion record from each map task that
 * finished, and then its blocks in the order in which the Dataset had their rows.
 *
 * <p>A key is a {@code long[]} because every serializer of Spark's knows that class.
 */
final class ShuffleKey {
  private static final int COMPLETION = 0;
  private static final int BLOCK = 1;

  private ShuffleKey() {}

  static long[] ofBlock(int partition, int mapTask, long chunk) {
    return new long[] {partition, BLOCK, mapTask, chunk};
  }

  /**
   * The key of an empty record that says that a map task sent all its blocks. The digest covers
   * those blocks, for all partitions.
   */
  static long[] ofCompletion(int partition, int mapTask, long digest) {
    return new long[] {partition, COMPLETION, mapTask, digest};
  }

  static boolean isCompletion(long[] key) {
    return key[1] == COMPLETION;
  }

  static long digest(long[] completion) {
    return completion[3];
  }

  /** Sends each record to the partition that its key names, and sorts it there. */
  static JavaPairRDD<long[], byte[]> shuffle(JavaPairRDD<long[], byte[]> blocks, int partitions) {
    return blocks.repartitionAndSortWithinPartitions(
        new ByPartition(partitions), (Comparator<long[]> & Serializable) Arrays::compare);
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
