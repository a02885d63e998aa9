package io.lancemerge.spark.internal.cluster;

import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.compat.ScalaSerializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.PartitionCoalescer;
import org.apache.spark.rdd.PartitionGroup;
import org.apache.spark.rdd.RDD;
import scala.Option;
import scala.Tuple2;

/**
 * Regroups the blocks of partitions into runs of even size, in their order and without a shuffle.
 */
final class BlockRuns implements PartitionCoalescer, ScalaSerializable {
  private static final long serialVersionUID = 1L;

  /** The places of the first and the last block of each run. */
  private final ArrayList<long[]> runs = new ArrayList<>();

  /** How many runs start in each partition. */
  private final int[] starts;

  /** A run also ends at a partition that has written its own files. */
  BlockRuns(List<HeldShare> shares, long count) {
    starts = new int[shares.size()];
    double total = shares.stream().mapToLong(share -> share.bytes).sum();
    long before = 0;
    long current = -1;
    for (int partition = 0; partition < shares.size(); partition++) {
      HeldShare share = shares.get(partition);
      for (int block = 0; block < share.sizes.size(); block++) {
        long run = (long) ((before + share.sizes.get(block) / 2) / total * count);
        if (run != current) {
          runs.add(new long[] {place(partition, block), 0});
          starts[partition]++;
        }
        runs.get(runs.size() - 1)[1] = place(partition, block);
        current = run;
        before += share.sizes.get(block);
      }
      current = share.result == null ? current : -1;
    }
  }

  private static long place(int partition, long block) {
    return (long) partition << Integer.SIZE | block;
  }

  private static int partitionOf(long place) {
    return (int) (place >> Integer.SIZE);
  }

  int startingIn(int partition) {
    return starts[partition];
  }

  /** A partition for each run. */
  JavaRDD<byte[]> regroup(JavaRDD<byte[]> blocks) {
    JavaRDD<Tuple2<Long, byte[]>> placed =
        blocks.mapPartitionsWithIndex(
            (partition, own) -> {
              long[] next = {place(partition, 0)};
              return Pull.flatMap(own, block -> List.of(new Tuple2<>(next[0]++, block)));
            },
            true);
    return placed
        .rdd()
        .coalesce(Math.max(1, runs.size()), false, Option.apply(this), null)
        .toJavaRDD()
        .mapPartitionsWithIndex((run, own) -> Pull.flatMap(own, block -> ofRun(run, block)), true);
  }

  private List<byte[]> ofRun(int run, Tuple2<Long, byte[]> block) {
    boolean isInside = block._1() >= runs.get(run)[0] && block._1() <= runs.get(run)[1];
    return isInside ? List.of(block._2()) : List.of();
  }

  @Override
  public PartitionGroup[] coalesce(int count, RDD<?> parent) {
    PartitionGroup[] groups = new PartitionGroup[runs.size()];
    for (int run = 0; run < groups.length; run++) {
      groups[run] = new PartitionGroup(Option.empty());
      for (int own = partitionOf(runs.get(run)[0]); own <= partitionOf(runs.get(run)[1]); own++) {
        Scala.call(groups[run].partitions(), "$plus$eq", parent.partitions()[own]);
      }
    }
    return groups;
  }
}
