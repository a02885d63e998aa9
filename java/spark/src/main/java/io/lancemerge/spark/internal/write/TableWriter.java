package io.lancemerge.spark.internal.write;

import io.lancemerge.LanceMergeException;
import io.lancemerge.ProgressListener;
import io.lancemerge.SourceException;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import io.lancemerge.spark.internal.cluster.SourceRows;
import io.lancemerge.spark.internal.cluster.SparkCluster;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.table.ArrowSchemas;
import io.lancemerge.spark.internal.table.SpecialTypes;
import io.lancemerge.spark.internal.table.TableLocation;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;

/** Inserts or merges a Dataset, whichever API it came through. */
public final class TableWriter {
  /** What becomes of a table that is not there. */
  public enum IfMissing {
    FAIL,
    CREATE,
    /** It is created, and removed again if the write fails. */
    CREATE_IF_WRITTEN
  }

  private final TableLocation location;
  private final WriteOptions options;
  private final @Nullable ProgressListener listener;

  /** The options must not be changed afterwards. */
  public TableWriter(
      TableLocation location, WriteOptions options, @Nullable ProgressListener listener) {
    this.location = location;
    this.options = options;
    this.listener = listener;
  }

  /** Returns the engine's counts. */
  public JsonObject insert(Dataset<Row> source, boolean overwrite, IfMissing ifMissing) {
    return run(
        overwrite ? "overwrite " : "insert into ",
        source,
        ifMissing,
        schema -> ClusterCall.insert(schema, options, overwrite));
  }

  /** Returns the engine's counts. */
  public JsonObject merge(
      Dataset<Row> source, MergeSpec merge, boolean dryRun, IfMissing ifMissing) {
    List<String> compared = new ArrayList<>(merge.keys);
    compared.addAll(merge.latestBy == null ? List.of() : merge.latestBy);
    for (StructField column : Arguments.required(source, "source").schema().fields()) {
      if (SpecialTypes.isCollated(column.dataType())
          && compared.stream().anyMatch(column.name()::equalsIgnoreCase)) {
        throw Arguments.invalid(
            "Column '"
                + column.name()
                + "' is "
                + column.dataType().sql()
                + ", but keys and latestBy compare bytes. Cast it to STRING, or keep its collation in the ON of a MERGE INTO");
      }
    }
    return run(
        "merge into ",
        source,
        ifMissing,
        schema -> ClusterCall.merge(schema, options, merge, dryRun));
  }

  private JsonObject run(
      String verb,
      Dataset<Row> source,
      IfMissing ifMissing,
      java.util.function.Function<String, ClusterCall> request) {
    SourceRows rows = SourceRows.of(source);
    SparkSession spark = source.sparkSession();
    Supplier<JsonObject> write =
        () ->
            SparkCluster.drive(
                spark, location, request.apply(Schemas.encode(schemaOf(source))), rows, listener);
    return StreamBatches.run(
        source,
        () ->
            WriteCommand.execute(spark, verb + location, () -> creating(source, ifMissing, write)));
  }

  private Schema schemaOf(Dataset<Row> source) {
    if (!Boolean.TRUE.equals(options.evolveSchema)) {
      return ArrowSchemas.ofRows(source.schema());
    }
    Set<String> columns =
        location.schema(null).getFields().stream().map(Field::getName).collect(Collectors.toSet());
    return ArrowSchemas.toStore(source, columns);
  }

  private JsonObject creating(
      Dataset<Row> source, IfMissing ifMissing, Supplier<JsonObject> write) {
    if (ifMissing == IfMissing.FAIL || location.exists()) {
      return write.get();
    }
    boolean created = location.create(ArrowSchemas.toStore(source, Set.of()));
    try {
      return write.get();
    } catch (RuntimeException e) {
      if (created && ifMissing == IfMissing.CREATE_IF_WRITTEN) {
        try {
          location.removeIfNew();
        } catch (LanceMergeException stays) {
          e.addSuppressed(stays);
        }
      }
      throw e;
    }
  }

  /**
   * Runs a write for one of Spark's own APIs, whose users expect a failed job to be Spark's error.
   */
  public static <T> T withSparksErrors(Supplier<T> write) {
    try {
      return write.get();
    } catch (SourceException e) {
      throw Scala.rethrow(e.getCause() instanceof SparkThrowable ? e.getCause() : e);
    }
  }
}
