package io.lancemerge.spark.internal.write;

import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.LeafCommand;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** A write as a node of a plan, so that Spark's UI shows it with its metrics. */
public final class WriteCommand extends LeafCommand {
  private final String name;
  private final List<Attribute> output;
  private final WriteMetrics metrics;
  private final Supplier<JsonObject> write;
  private @Nullable JsonObject counts;

  /**
   * A command that returns one row of counts.
   *
   * @param columns some of Delta's names for the counts of a MERGE
   */
  public WriteCommand(
      SparkSession spark, String name, List<String> columns, Supplier<JsonObject> write) {
    StructType schema = new StructType();
    for (String column : columns) {
      schema = schema.add(column, DataTypes.LongType);
    }
    this.name = name;
    this.write = write;
    output = Catalyst.attributes(schema);
    metrics = new WriteMetrics(spark.sparkContext());
  }

  /** Runs a write as a command, and returns the engine's counts. */
  static JsonObject execute(SparkSession spark, String name, Supplier<JsonObject> write) {
    WriteCommand command = new WriteCommand(spark, name, List.of(), write);
    Catalyst.dataset(spark, command);
    return Objects.requireNonNull(command.counts);
  }

  @Override
  public scala.collection.immutable.Seq<Row> run(SparkSession spark) {
    counts = write.get();
    metrics.post(counts);
    long updated = counts.number("numUpdatedRows");
    long deleted = counts.number("numDeletedRows");
    long inserted = counts.number("numInsertedRows");
    Map<String, Long> byName =
        Map.of(
            "num_affected_rows",
            updated + deleted + inserted,
            "num_updated_rows",
            updated,
            "num_deleted_rows",
            deleted,
            "num_inserted_rows",
            inserted);
    return Scala.sequence(
        List.of(
            RowFactory.create(output.stream().map(column -> byName.get(column.name())).toArray())));
  }

  @Override
  public scala.collection.immutable.Seq<Attribute> output() {
    return Scala.sequence(output);
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return Scala.map(metrics.byName());
  }

  @Override
  public String nodeName() {
    return "LanceMergeWrite";
  }

  @Override
  public String argString(int maxFields) {
    return name;
  }
}
