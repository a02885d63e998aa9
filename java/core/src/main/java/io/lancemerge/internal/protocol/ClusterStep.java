package io.lancemerge.internal.protocol;

/**
 * What one process does for a call on a cluster. The steps that route fill the empty {@code
 * ArrowArrayStream} at the address {@code stream} with a block for each partition that gets rows.
 */
public interface ClusterStep extends JsonWritable {
  /** On the driver: asks for rounds, and commits their results. */
  static ClusterStep drive() {
    return json -> json.put("name", "drive");
  }

  /** Cuts source rows into blocks. */
  static ClusterStep routeSource(
      RoundContext context, SourceSpec source, int partitions, long stream) {
    return json ->
        json.put("name", "routeSource")
            .put("context", context)
            .put("source", source)
            .put("partitions", partitions)
            .put("stream", stream);
  }

  /** Cuts the keys of one of the round's scans into blocks. */
  static ClusterStep routeTarget(RoundContext context, byte[] scan, int partitions, long stream) {
    return json ->
        json.put("name", "routeTarget")
            .put("context", context)
            .attach(scan)
            .put("partitions", partitions)
            .put("stream", stream);
  }

  /** Takes one partition's blocks, or for an insert its rows, through the stages. */
  static ClusterStep runPartition(RoundContext context, SourceSpec source) {
    return json -> json.put("name", "runPartition").put("context", context).put("source", source);
  }
}
