package io.lancemerge.spark.internal.cluster;

import io.lancemerge.LanceMergeException;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundContext;
import io.lancemerge.internal.protocol.RoundOutcome;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The Spark jobs of the rounds that come after the source is held. Tasks capture only locals. */
final class RoundJobs implements AutoCloseable {
  private final SparkCall call;
  private final HeldBlocks source;
  private final JavaSparkContext spark;
  private final PermanentFailures failures;
  private final long driverBytes;

  /** Kept between rounds, so that a lost race does not shuffle the source again. */
  private @Nullable JavaPairRDD<long[], byte[]> sourceByKey;

  private @Nullable String keyTypes;
  private @Nullable HeldBlocks remainder;

  RoundJobs(
      SparkCall call,
      HeldBlocks source,
      JavaSparkContext spark,
      PermanentFailures failures,
      long driverBytes) {
    this.call = call;
    this.source = source;
    this.spark = spark;
    this.failures = failures;
    this.driverBytes = driverBytes;
  }

  void fetch(Round round, RoundOutcome outcome) {
    HeldBlocks held =
        round.blocks().equals("remainder") ? Objects.requireNonNull(remainder) : source;
    held.fetch(round.blocks().equals("keys") ? HeldEntry.KEYS : HeldEntry.ROWS)
        .forEach(outcome::choose);
  }

  void probe(Round round, RoundOutcome outcome) {
    SparkCall call = this.call;
    RoundContext context = round.context();
    List<byte[]> all = round.attachments();
    Broadcast<byte[][]> keys =
        spark.broadcast(all.subList(0, round.keyBlocks()).toArray(new byte[0][]));
    LongAccumulator scanned = spark.sc().longAccumulator();
    try {
      JavaRDD<byte[]> found =
          scans(all.subList(round.keyBlocks(), all.size()))
              .map(
                  scan ->
                      new ExecutorSteps(call, context).probe(List.of(keys.value()), scan, scanned));
      new ResultCollector(failures).collect(found).forEach(outcome::choose);
      outcome.addRowsScanned(scanned.sum());
    } finally {
      keys.unpersist();
    }
  }

  void write(Round round, RoundOutcome outcome) {
    source
        .writeInRuns(round.partitions(), writer(round), outcome::discard)
        .forEach(outcome::choose);
  }

  void merge(Round round, RoundOutcome outcome) {
    SparkCall call = this.call;
    PermanentFailures failures = this.failures;
    RoundContext context = round.context();
    if (sourceByKey == null || !round.keyTypes().equals(keyTypes)) {
      int partitions = round.partitions();
      keyTypes = round.keyTypes();
      sourceByKey =
          Shuffle.of(
              source.blocks(HeldEntry.ROWS),
              partitions,
              failures,
              blocks -> new ExecutorSteps(call, context).routeSource(blocks, partitions));
    }
    int partitions = sourceByKey.getNumPartitions();
    LongAccumulator scanned = spark.sc().longAccumulator();
    JavaRDD<Tuple2<long[], byte[]>> entries =
        Shuffle.of(
                scans(round.attachments()),
                partitions,
                failures,
                scans -> new ExecutorSteps(call, context).routeTarget(scans, partitions, scanned))
            .zipPartitions(
                sourceByKey,
                (keys, rows) ->
                    merge(
                        new ExecutorSteps(call, context),
                        Shuffle.received(keys),
                        Shuffle.received(rows),
                        failures));
    close();
    remainder = new HeldBlocks(entries, new ResultCollector(failures), driverBytes);
    remainder.compute(outcome::discard);
    remainder.report(outcome);
    outcome.addRowsScanned(scanned.sum());
  }

  private static Iterator<Tuple2<long[], byte[]>> merge(
      ExecutorSteps steps,
      @Nullable Iterator<byte[]> keys,
      @Nullable Iterator<byte[]> rows,
      PermanentFailures failures)
      throws IOException {
    try {
      return keys == null || rows == null
          ? Collections.emptyIterator()
          : steps.merge(Pull.concat(keys, rows));
    } catch (LanceMergeException e) {
      failures.reportOrThrow(e);
      return Collections.emptyIterator();
    }
  }

  void finish(Round round, RoundOutcome outcome) {
    SparkCall call = this.call;
    RoundContext context = round.context();
    byte[] cuts = round.attachments().get(0);
    FlatMapFunction<Iterator<byte[]>, byte[]> writer = writer(round);
    JavaRDD<byte[]> results =
        Shuffle.of(
                Objects.requireNonNull(remainder).blocks(HeldEntry.ROWS),
                round.partitions(),
                failures,
                blocks -> new ExecutorSteps(call, context).routeRemainder(blocks, cuts))
            .mapPartitions(
                records -> {
                  Iterator<byte[]> blocks = Shuffle.received(records);
                  return blocks == null ? Collections.emptyIterator() : writer.call(blocks);
                });
    new ResultCollector(failures)
        .collect(results, result -> result, outcome::discard)
        .forEach(outcome::choose);
  }

  /** Runs a partition that leaves no remainder. It has no result after a permanent failure. */
  private FlatMapFunction<Iterator<byte[]>, byte[]> writer(Round round) {
    SparkCall call = this.call;
    PermanentFailures failures = this.failures;
    RoundContext context = round.context();
    return blocks -> {
      try {
        return List.of(new ExecutorSteps(call, context).runPartition(blocks, null)).iterator();
      } catch (LanceMergeException e) {
        failures.reportOrThrow(e);
        return Collections.emptyIterator();
      }
    };
  }

  private JavaRDD<byte[]> scans(List<byte[]> scans) {
    return scans.isEmpty()
        ? spark.emptyRDD()
        : spark.parallelize(new ArrayList<>(scans), scans.size());
  }

  @Override
  public void close() {
    if (remainder != null) {
      remainder.close();
    }
  }
}
