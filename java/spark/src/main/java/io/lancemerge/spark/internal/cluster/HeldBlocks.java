package io.lancemerge.spark.internal.cluster;

import io.lancemerge.internal.protocol.RoundOutcome;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.storage.StorageLevel;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/**
 * Blocks that the executors hold between jobs, in memory or on disk. Spark computes a lost
 * partition again, and need not get the same rows, so each later read is checked against the first.
 */
final class HeldBlocks implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(HeldBlocks.class);

  /** Each task that takes a part of a partition reads through all of it. */
  private static final int MOST_RUNS_IN_PARTITION = 8;

  private final JavaRDD<Tuple2<long[], byte[]>> entries;
  private final ResultCollector jobs;
  private final long driverBytes;
  private List<HeldShare> shares = List.of();

  HeldBlocks(JavaRDD<Tuple2<long[], byte[]>> entries, ResultCollector jobs, long driverBytes) {
    this.entries = entries.persist(StorageLevel.MEMORY_AND_DISK());
    this.jobs = jobs;
    this.driverBytes = driverBytes;
  }

  /**
   * Computes the partitions that are not held, and takes all as they are now.
   *
   * @param discard gets the results that must not be committed
   */
  void compute(Consumer<byte[]> discard) {
    long each = driverBytes / Math.max(1, entries.getNumPartitions());
    JavaRDD<HeldShare> rdd =
        entries.mapPartitions(own -> List.of(new HeldShare(own, each)).iterator());
    shares = jobs.collect(rdd, share -> share.result, discard);
  }

  /** Tells the engine what is held, and the results of the partitions that wrote files. */
  void report(RoundOutcome outcome) {
    shares.stream().map(share -> share.result).filter(Objects::nonNull).forEach(outcome::choose);
    boolean hasKeys = shares.stream().allMatch(share -> share.hasAllKeys);
    outcome.hold(
        sum(share -> share.rows),
        sum(share -> share.bytes),
        hasKeys ? sum(share -> share.keyBytes) : null);
  }

  private long sum(ToLongFunction<HeldShare> amount) {
    return shares.stream().mapToLong(amount).sum();
  }

  /** The blocks of one kind, whose partitions fail at their end if they are not the same. */
  JavaRDD<byte[]> blocks(int kind) {
    long[] digests = shares.stream().mapToLong(share -> share.digest).toArray();
    return entries.mapPartitionsWithIndex(
        (partition, own) -> checked(own, kind, partition, digests[partition]), true);
  }

  private static Iterator<byte[]> checked(
      Iterator<Tuple2<long[], byte[]>> entries, int kind, int partition, long wanted) {
    long[] digest = {0};
    return Pull.of(
        () -> {
          while (entries.hasNext()) {
            Tuple2<long[], byte[]> entry = entries.next();
            digest[0] = HeldEntry.digestAfter(digest[0], entry);
            if (HeldEntry.kind(entry) == kind) {
              return List.of(entry._2());
            }
          }
          if (digest[0] != wanted) {
            throw new SourceChangedException(partition);
          }
          return null;
        });
  }

  /** Brings the blocks of one kind to the driver, in order. */
  List<byte[]> fetch(int kind) {
    List<List<byte[]>> all =
        shares.stream().map(share -> share.blocks(kind)).collect(Collectors.toList());
    if (all.contains(null)) {
      all = jobs.collect(blocks(kind).glom().map(ArrayList::new));
    }
    return all.stream().flatMap(List::stream).collect(Collectors.toList());
  }

  /**
   * Gives the blocks of rows to about so many tasks, in even runs.
   *
   * @param write makes one result of each run
   * @return those results and the ones that are held, in the order of their rows
   */
  List<byte[]> writeInRuns(
      int tasks, FlatMapFunction<Iterator<byte[]>, byte[]> write, Consumer<byte[]> discard) {
    long total = sum(share -> share.bytes);
    long largest = shares.stream().mapToLong(share -> share.bytes).max().orElse(0);
    BlockRuns runs =
        new BlockRuns(
            shares, Math.min(tasks, total * MOST_RUNS_IN_PARTITION / Math.max(1, largest)));
    JavaRDD<byte[]> results = runs.regroup(blocks(HeldEntry.ROWS)).mapPartitions(write);
    Iterator<byte[]> written = jobs.collect(results, result -> result, discard).iterator();
    List<byte[]> all = new ArrayList<>();
    for (int partition = 0; partition < shares.size(); partition++) {
      for (int run = runs.startingIn(partition); run > 0; run--) {
        all.add(written.next());
      }
      Optional.ofNullable(shares.get(partition).result).ifPresent(all::add);
    }
    return all;
  }

  /**
   * It never fails, since the call may have committed. Spark frees what is left when it is
   * collected.
   */
  @Override
  public void close() {
    // Spark would take a pending interrupt for its own, and clear it.
    boolean interrupted = Thread.interrupted();
    try {
      entries.unpersist(false);
    } catch (Exception e) {
      interrupted |= e instanceof InterruptedException;
      LOG.debug("Cannot free the blocks of a call", e);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
