package io.lancemerge.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.JavaPairRDD;

/**
 * The keys of the shuffle. A partition receives first a seal from each map task that finished, and
 * then its blocks in the order in which the Dataset had their rows.
 *
 * <p>A key is a {@code long[]} because every serializer of Spark's knows that class.
 */
final class Address {
  private static final int SEAL = 0;
  private static final int BLOCK = 1;

  private Address() {}

  static long[] ofBlock(int partition, int mapTask, long chunk) {
    return new long[] {partition, BLOCK, mapTask, chunk};
  }

  /** A seal has no value. Its digest covers all the blocks of its map task, for any partition. */
  static long[] ofSeal(int partition, int mapTask, long digest) {
    return new long[] {partition, SEAL, mapTask, digest};
  }

  static boolean isSeal(long[] address) {
    return address[1] == SEAL;
  }

  static long digest(long[] seal) {
    return seal[3];
  }

  static JavaPairRDD<long[], byte[]> deliver(JavaPairRDD<long[], byte[]> blocks, int partitions) {
    return blocks.repartitionAndSortWithinPartitions(
        new ByAddress(partitions), (Comparator<long[]> & Serializable) Arrays::compare);
  }

  private static final class ByAddress extends Partitioner {
    private static final long serialVersionUID = 1L;

    private final int partitions;

    ByAddress(int partitions) {
      this.partitions = partitions;
    }

    @Override
    public int numPartitions() {
      return partitions;
    }

    @Override
    public int getPartition(Object address) {
      return (int) ((long[]) address)[0];
    }
  }
}
