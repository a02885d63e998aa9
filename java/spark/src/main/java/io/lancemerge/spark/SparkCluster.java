package io.lancemerge.spark;

import io.lancemerge.CommitConflictException;
import io.lancemerge.SourceException;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Cluster;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundOutcome;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** On the driver, runs the engine's rounds as Spark jobs. The engine retries and commits. */
final class SparkCluster implements Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(SparkCluster.class);

  /** How often a round may run before its partitions must agree on the source. */
  private static final int MAX_RUNS = 4;

  private final SparkCall call;
  private final SparkContext spark;
  private final QueryExecution query;
  private final PermanentFailures failures;
  private @Nullable RoundPlanner planner;

  /** The digest of the source rows from which the latest files were written. */
  private long writtenDigest;

  private SparkCluster(SparkCall call, Dataset<Row> source) {
    this.call = call;
    spark = source.sparkSession().sparkContext();
    // A new plan, because the Dataset's own would reuse the shuffles of its earlier actions.
    query = source.alias("source").queryExecution();
    failures = new PermanentFailures(spark);
  }

  /** Runs a whole call, and returns its counts. */
  static JsonObject drive(
      TableHandle table, SparkCall call, Dataset<Row> source, WriteBuilder<?> builder) {
    return table.drive(
        call.clusterCall(), new SparkCluster(call, source), Access.get().listener(builder));
  }

  @Override
  public void run(Round round, RoundOutcome outcome) {
    // This thread has a copy of the caller's job group, pool and tags, so theirs do not change.
    String tag = "lance-merge-" + UUID.randomUUID();
    spark.addJobTag(tag);
    spark.setInterruptOnCancel(true);
    spark.setCallSite(call.toString());
    LongAccumulator scanned = spark.longAccumulator();
    Consumer<PartitionResult> discard = result -> outcome.discard(result.change);
    try {
      List<PartitionResult> results =
          SQLExecution.withNewExecutionId(
              query, Option.apply("lance-merge"), () -> runOnOneSource(round, scanned, discard));
      results.forEach(result -> outcome.choose(result.change));
      outcome.addRowsScanned(scanned.sum());
    } catch (Exception e) {
      if (!spark.isStopped()) {
        spark.cancelJobsWithTag(tag);
      }
      throw JobFailures.translate(e);
    }
  }

  /**
   * Runs a round until all its partitions have seen the same source rows. After an executor is
   * lost, Spark computes its share of the source again. If that gives other rows, partitions that
   * finished before and after the loss do not belong together.
   */
  private List<PartitionResult> runOnOneSource(
      Round round, LongAccumulator scanned, Consumer<PartitionResult> discard) {
    if (planner == null) {
      planner = new RoundPlanner(call, query.toRdd().toJavaRDD(), failures);
    }
    JavaRDD<PartitionResult> rdd = planner.plan(round, scanned);
    for (int run = 0; run < MAX_RUNS; run++) {
      List<PartitionResult> results = new ResultCollector(failures).collect(rdd, discard);
      long wanted =
          round.isLookup() || results.isEmpty() ? writtenDigest : results.get(0).sourceDigest;
      if (results.stream().allMatch(result -> result.sourceDigest == wanted)) {
        writtenDigest = wanted;
        return results;
      }
      results.forEach(discard);
      if (round.isLookup()) {
        throw new CommitConflictException(
            "Another writer committed first, and the rows needed to check against it were lost"
                + " with an executor and came out differently. Run the merge again",
            null);
      }
      LOG.warn("Part of the source changed when Spark computed it again; repeating the {}", call);
    }
    throw new SourceException(
        "Spark kept losing parts of the source, and they came out differently each time."
            + " Checkpoint the Dataset before the merge",
        null);
  }
}
