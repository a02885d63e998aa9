package io.lancemerge.internal.protocol;

/** A cluster, as far as the engine's plan depends on it. A task's share is in bytes of blocks. */
public final class ClusterSize implements JsonWritable {
  public long driverBytes;
  public long taskBytes;
  public int slots;
  public int mostPartitions;

  @Override
  public void writeTo(Fields json) {
    json.put("driverBytes", driverBytes)
        .put("taskBytes", taskBytes)
        .put("slots", slots)
        .put("mostPartitions", mostPartitions);
  }
}
