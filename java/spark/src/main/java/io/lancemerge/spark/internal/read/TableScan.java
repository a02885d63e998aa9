package io.lancemerge.spark.internal.read;

import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.ReadStep;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.ScanSpec;
import io.lancemerge.spark.internal.table.ArrowSchemas;
import io.lancemerge.spark.internal.table.TableLocation;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** A read of one version, with a task for each group of fragments. */
final class TableScan implements Batch, SupportsReportStatistics {
  private final TableLocation location;
  private final ScanSpec spec;
  private final StructType columns;
  private final List<Predicate> pushed;
  private final JsonObject split;

  /** Fixes the version, if the scan has none. */
  TableScan(
      TableLocation location,
      ScanSpec wanted,
      byte @Nullable [] rows,
      StructType columns,
      List<Predicate> pushed) {
    this.location = location;
    this.columns = columns;
    this.pushed = List.copyOf(pushed);
    spec = wanted.withColumns(wanted.columns);
    SparkSession spark = SparkSession.active();
    long mostBytes = spark.sessionState().conf().filesMaxPartitionBytes();
    int tasks = spark.sparkContext().defaultParallelism();
    split =
        location.call(
            Request.parts(
                ReadStep.split(
                    spec.version, rows, Objects.requireNonNull(spec.columns), mostBytes, tasks)));
    spec.version = split.number("version");
  }

  @Override
  public StructType readSchema() {
    return columns;
  }

  @Override
  public String description() {
    return "lance-merge version "
        + spec.version
        + ", PushedFilters: "
        + pushed
        + (spec.limit == null ? "" : ", PushedLimit: " + spec.limit);
  }

  @Override
  public Statistics estimateStatistics() {
    return new Statistics() {
      @Override
      public OptionalLong sizeInBytes() {
        // Each of Spark's rows has a header of this size.
        return OptionalLong.of(sum("bytes") + sum("rows") * Long.BYTES);
      }

      @Override
      public OptionalLong numRows() {
        return OptionalLong.of(sum("rows"));
      }
    };
  }

  private long sum(String amount) {
    return split.children("parts").stream().mapToLong(part -> part.number(amount)).sum();
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public ColumnarSupportMode columnarSupportMode() {
    return ColumnarSupportMode.SUPPORTED;
  }

  @Override
  public InputPartition[] planInputPartitions() {
    return split.attachments().stream().map(PartReader.Part::new).toArray(InputPartition[]::new);
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return new PartReader.Factory(location, spec, Schemas.encode(ArrowSchemas.ofRows(columns)));
  }
}
