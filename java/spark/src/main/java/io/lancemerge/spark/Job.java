package io.lancemerge.spark;

import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Schemas;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** What the driver and every task know of one call: the table, the builder and the columns. */
final class Job implements Serializable {
  private static final long serialVersionUID = 1L;

  private final Location location;
  private final Map<String, Object> description;
  private final String rowSchema;

  Job(Location location, WriteBuilder<?> builder, Dataset<Row> source, Map<String, Object> flags) {
    if (Arguments.required(source, "source").isStreaming()) {
      throw Arguments.invalid(
          "The Dataset is a stream. Pass each of its batches from writeStream().foreachBatch");
    }
    this.location = location;
    description = new LinkedHashMap<>(Access.get().describe(builder));
    description.putAll(flags);
    rowSchema = Schemas.encode(Columns.ofRows(source.schema()));
    // The engine casts a merge's rows to this schema, but takes an insert's rows as they come.
    description.put(
        "schema", isMerge() ? Schemas.encode(Columns.toStore(source.schema())) : rowSchema);
  }

  Location location() {
    return location;
  }

  /** The protocol's {@code job}, as a copy. */
  Map<String, Object> describe() {
    return new LinkedHashMap<>(description);
  }

  Schema rowSchema() {
    return Schemas.decode(rowSchema);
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
