package io.lancemerge.spark.internal.cluster;

import io.lancemerge.ProgressListener;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Cluster;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.ClusterSize;
import io.lancemerge.internal.protocol.ClusterStep;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundOutcome;
import io.lancemerge.spark.internal.read.TableReads;
import io.lancemerge.spark.internal.table.OpenTables;
import io.lancemerge.spark.internal.table.TableLocation;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.BiConsumer;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** On the driver, runs the engine's rounds as Spark jobs. The engine plans, retries and commits. */
public final class SparkCluster implements Cluster, AutoCloseable {
  /** The setting with the most bytes of rows or keys that are brought to the driver. */
  private static final String DRIVER_BYTES = "spark.lancemerge.driverBytes";

  /** A rebase that finds more rows than this to matter is not worth its time. */
  private static final int MOST_RELEVANT_ROWS = 1 << 20;

  private final SparkCall call;
  private final SourceRows rows;
  private final SparkContext spark;
  private final ClusterSize size = new ClusterSize();
  private final PermanentFailures failures;
  private @Nullable HeldBlocks source;
  private @Nullable RoundJobs jobs;
  private long heldVersion;

  /** Whether held blocks have changed since they were last looked at, and how often they have. */
  private boolean isStale;

  private int changes;

  private SparkCluster(SparkSession session, SparkCall call, SourceRows rows) {
    this.call = call;
    this.rows = rows;
    spark = session.sparkContext();
    failures = new PermanentFailures(spark);
    size.driverBytes = bytes(session, DRIVER_BYTES, "32m");
    size.taskBytes = bytes(session, "spark.sql.adaptive.advisoryPartitionSizeInBytes", "64m");
    size.slots = spark.defaultParallelism();
    size.mostPartitions = session.sessionState().conf().defaultNumShufflePartitions();
  }

  private static long bytes(SparkSession session, String setting, String otherwise) {
    String value = session.conf().get(setting, otherwise);
    try {
      return JavaUtils.byteStringAsBytes(value);
    } catch (NumberFormatException e) {
      throw Arguments.invalid(
          "The setting " + setting + " must be a size such as 32m, but is '" + value + "'", e);
    }
  }

  /** Runs a whole call, and returns its counts. */
  public static JsonObject drive(
      SparkSession session,
      TableLocation location,
      ClusterCall request,
      SourceRows rows,
      @Nullable ProgressListener listener) {
    try (SparkCluster cluster =
            new SparkCluster(session, new SparkCall(location, request, rows.columns()), rows);
        OpenTables.Lease table = location.open()) {
      JsonObject counts =
          table.handle().drive(request, ClusterStep.drive(cluster.size), cluster, listener);
      if (!request.isDryRun()) {
        TableReads.refreshCaches(session, location);
      }
      return counts;
    }
  }

  /**
   * Some rows of a version, among which are all that a merge would match. Null if they are too
   * many.
   */
  public static byte @Nullable [] find(
      TableLocation location, ClusterCall merge, Dataset<Row> keys, long version) {
    SparkCall call = new SparkCall(location, merge, keys.schema());
    try (SparkCluster cluster = new SparkCluster(keys.sparkSession(), call, SourceRows.of(keys));
        OpenTables.Lease table = location.open()) {
      List<byte[]> found =
          table
              .handle()
              .drive(merge, ClusterStep.find(cluster.size, version), cluster, null)
              .attachments();
      return found.isEmpty() ? null : found.get(0);
    }
  }

  @Override
  public void run(Round round, RoundOutcome outcome) {
    // This thread has a copy of the caller's job group, pool and tags, so theirs do not change.
    String tag = "lance-merge-" + UUID.randomUUID();
    spark.addJobTag(tag);
    spark.setInterruptOnCancel(true);
    spark.setCallSite(call + ": " + round.work());
    try {
      dispatch(round, outcome);
    } catch (Exception e) {
      if (!spark.isStopped()) {
        spark.cancelJobsWithTag(tag);
      }
      if (!SourceChangedException.isCauseOf(e)) {
        throw JobFailures.translate(e);
      }
      isStale = true;
      outcome.sourceChanged();
    }
  }

  private void dispatch(Round round, RoundOutcome outcome) {
    Map<String, BiConsumer<Round, RoundOutcome>> handlers =
        jobs == null
            ? Map.of("hold", this::hold)
            : Map.of(
                "hold",
                this::hold,
                "relevant",
                this::relevant,
                "fetch",
                jobs::fetch,
                "probe",
                jobs::probe,
                "write",
                jobs::write,
                "merge",
                jobs::merge,
                "finish",
                jobs::finish);
    Objects.requireNonNull(handlers.get(round.work()), round.work()).accept(round, outcome);
  }

  private void hold(Round round, RoundOutcome outcome) {
    // An insert's large partitions are not held. Blocks that change twice may be held in two forms.
    boolean isGone = !call.request.isMerge() || (isStale && (rows.renew() || ++changes > 1));
    if (source == null || isGone || (rows.dependOnVersion() && round.version() != heldVersion)) {
      close();
      QueryExecution query = rows.rowsFor(round.version()).queryExecution();
      SourceHolder holder = new SourceHolder(call, round, size, failures);
      SQLExecution.withNewExecutionId(
          query,
          Option.apply("lance-merge"),
          () -> {
            source =
                new HeldBlocks(
                    query.toRdd().toJavaRDD().mapPartitions(holder),
                    new ResultCollector(failures),
                    size.driverBytes);
            return look(source, outcome);
          });
      holder.stopWriting();
      heldVersion = round.version();
    } else if (isStale) {
      look(source, outcome);
    }
    isStale = false;
    Objects.requireNonNull(source).report(outcome);
  }

  /** Takes the blocks as they are now, and drops all that was made from them before. */
  private RoundJobs look(HeldBlocks held, RoundOutcome outcome) {
    if (jobs != null) {
      jobs.close();
    }
    held.compute(outcome::discard);
    jobs =
        new RoundJobs(
            call, held, JavaSparkContext.fromSparkContext(spark), failures, size.driverBytes);
    return jobs;
  }

  private void relevant(Round round, RoundOutcome outcome) {
    Dataset<Row> addresses = rows.relevant(round.version(), round.attachments().get(0));
    List<Row> found = addresses == null ? null : addresses.takeAsList(MOST_RELEVANT_ROWS + 1);
    if (found != null && found.size() <= MOST_RELEVANT_ROWS) {
      ByteBuffer bytes = ByteBuffer.allocate(found.size() * Long.BYTES);
      found.forEach(row -> bytes.putLong(row.getLong(0)));
      outcome.choose(bytes.array());
    }
  }

  @Override
  public void close() {
    if (jobs != null) {
      jobs.close();
    }
    if (source != null) {
      source.close();
    }
  }
}
