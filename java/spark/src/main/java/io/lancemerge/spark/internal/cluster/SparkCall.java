package io.lancemerge.spark.internal.cluster;

import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.spark.internal.table.TableLocation;
import java.io.Serializable;
import java.util.UUID;
import org.apache.spark.sql.types.StructType;

/** What the driver and every task know of one call: the table, the request and the columns. */
final class SparkCall implements Serializable {
  private static final long serialVersionUID = 1L;

  final UUID id = UUID.randomUUID();
  final TableLocation location;

  /** The call as the engine knows it. */
  final ClusterCall request;

  final StructType columns;

  SparkCall(TableLocation location, ClusterCall request, StructType columns) {
    this.location = location;
    this.request = request;
    this.columns = columns;
  }

  /** The name of the call in Spark's UI. */
  @Override
  public String toString() {
    return (request.isMerge() ? "merge into " : "insert into ") + location;
  }
}
