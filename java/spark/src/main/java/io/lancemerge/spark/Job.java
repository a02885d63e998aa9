package io.lancemerge.spark;

import io.lancemerge.InvalidInputException;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Schemas;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.ArrowUtils;

/** What the driver and every task know of one call: the table, the builder and the columns. */
final class Job implements Serializable {
  private static final long serialVersionUID = 1L;

  private final Location location;
  private final Map<String, Object> description;

  Job(Location location, WriteBuilder<?> builder, Dataset<Row> source, Map<String, Object> flags) {
    if (Arguments.required(source, "source").isStreaming()) {
      throw Arguments.invalid(
          "The Dataset is a stream. Pass each of its batches from writeStream().foreachBatch");
    }
    this.location = location;
    description = new LinkedHashMap<>(Access.get().describe(builder));
    description.putAll(flags);
    description.put("schema", Schemas.encode(toArrow(source.schema())));
  }

  /** All levels are nullable, as in the tables that Spark itself creates from a query. */
  private static Schema toArrow(StructType columns) {
    List<Field> fields = new ArrayList<>();
    for (StructField column : columns.asNullable().fields()) {
      try {
        // Spark holds instants in UTC. The session's zone only affects how it prints them.
        StructType alone = new StructType().add(column);
        fields.addAll(ArrowUtils.toArrowSchema(alone, "UTC", true, false).getFields());
      } catch (RuntimeException e) {
        if (!(e instanceof SparkThrowable)) {
          throw e;
        }
        throw new InvalidInputException(
            ("Spark cannot convert column '" + column.name() + "' to Arrow: " + e.getMessage())
                + ". Nothing was committed.",
            e);
      }
    }
    return new Schema(fields);
  }

  Location location() {
    return location;
  }

  /** The protocol's {@code job}, as a copy. */
  Map<String, Object> describe() {
    return new LinkedHashMap<>(description);
  }

  Schema schema() {
    return Schemas.decode((String) description.get("schema"));
  }

  boolean isMerge() {
    return description.containsKey("merge");
  }

  /** The name of the call in Spark's UI. */
  @Override
  public String toString() {
    return (isMerge() ? "merge into " : "insert into ") + location;
  }
}
