package io.lancemerge.internal.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one process does for a call on a cluster. The steps that route answer with one attachment
 * for each partition: its block, or no bytes.
 */
public interface ClusterStep extends JsonWritable {
  /** On the driver: asks for rounds, and commits their results. */
  static ClusterStep drive(ClusterSize size) {
    return json -> json.put("name", "drive").put("size", size);
  }

  /** On the driver: asks for rounds, to find a version's rows that may have the source's keys. */
  static ClusterStep find(ClusterSize size, long version) {
    return json -> json.put("name", "find").put("size", size).put("version", version);
  }

  /** Makes a block of one batch, and another of any key columns. It needs no table. */
  static ClusterStep toBlocks(SourceSpec batch, List<Long> keyColumns) {
    return json -> json.put("name", "toBlocks").put("source", batch).put("keyColumns", keyColumns);
  }

  /** Finds the rows of one of the round's scans that have one of the keys. */
  static ClusterStep probe(RoundContext context, List<byte[]> keys, byte[] scan) {
    return json -> {
      keys.forEach(json::attach);
      json.put("name", "probe").put("context", context).attach(scan);
    };
  }

  /** Cuts blocks of the source by their keys. */
  static ClusterStep routeSource(RoundContext context, List<byte[]> blocks, int partitions) {
    return json -> {
      blocks.forEach(json::attach);
      json.put("name", "routeSource").put("context", context).put("partitions", partitions);
    };
  }

  /** Cuts the keys of one of the round's scans. */
  static ClusterStep routeTarget(RoundContext context, byte[] scan, int partitions) {
    return json ->
        json.put("name", "routeTarget")
            .put("context", context)
            .attach(scan)
            .put("partitions", partitions);
  }

  /** Cuts a block that a partition of a merge has left. It needs no table. */
  static ClusterStep routeRemainder(byte[] block, byte[] cuts, int sender) {
    return json ->
        json.put("name", "routeRemainder").attach(block).attach(cuts).put("sender", sender);
  }

  /** Runs one partition's blocks. Those of any remainder go to the file {@code spool}. */
  static ClusterStep runPartition(RoundContext context, SourceSpec blocks, @Nullable String spool) {
    return json ->
        json.put("name", "runPartition")
            .put("context", context)
            .put("source", blocks)
            .put("spool", spool);
  }
}
