package io.lancemerge.spark;

import io.lancemerge.MergeBuilder;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.protocol.ClusterCall;
import java.io.Serializable;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** What the driver and every task know of one call: the table, the request and the columns. */
final class SparkCall implements Serializable {
  private static final long serialVersionUID = 1L;

  private final TableLocation location;
  private final ClusterCall clusterCall;
  private final String rowSchema;

  private SparkCall(TableLocation location, ClusterCall clusterCall, String rowSchema) {
    this.location = location;
    this.clusterCall = clusterCall;
    this.rowSchema = rowSchema;
  }

  static SparkCall merge(
      TableLocation location, MergeBuilder<?> builder, Dataset<Row> source, boolean dryRun) {
    String rowSchema = encodeRowSchema(source);
    // The engine casts a merge's rows to this schema, but takes an insert's rows as they come.
    String schema = Schemas.encode(ArrowSchemas.toStore(source.schema()));
    Access access = Access.get();
    ClusterCall merge =
        ClusterCall.merge(schema, access.options(builder), access.mergeSpec(builder), dryRun);
    return new SparkCall(location, merge, rowSchema);
  }

  static SparkCall insert(
      TableLocation location, WriteBuilder<?> builder, Dataset<Row> source, boolean overwrite) {
    String rowSchema = encodeRowSchema(source);
    ClusterCall insert = ClusterCall.insert(rowSchema, Access.get().options(builder), overwrite);
    return new SparkCall(location, insert, rowSchema);
  }

  private static String encodeRowSchema(Dataset<Row> source) {
    if (Arguments.required(source, "source").isStreaming()) {
      throw Arguments.invalid(
          "The Dataset is a stream. Pass each of its batches from writeStream().foreachBatch");
    }
    return Schemas.encode(ArrowSchemas.ofRows(source.schema()));
  }

  TableLocation location() {
    return location;
  }

  /** The call as the engine knows it. */
  ClusterCall clusterCall() {
    return clusterCall;
  }

  /** The types in which Spark writes the source's rows. */
  Schema rowSchema() {
    return Schemas.decode(rowSchema);
  }

  /** The name of the call in Spark's UI. */
  @Override
  public String toString() {
    return (clusterCall.isMerge() ? "merge into " : "insert into ") + location;
  }
}
