package io.lancemerge.spark;

import java.io.Serializable;

/** All that a partition sends to the driver. It holds no rows. */
final class PartitionResult implements Serializable {
  private static final long serialVersionUID = 1L;

  final int partition;

  /** The files written and the rows that they replace, in a form that only the engine reads. */
  final byte[] change;

  /** Equal for partitions of a merge that were cut from the same source rows; 0 for an insert. */
  final long sourceDigest;

  PartitionResult(int partition, byte[] change, long sourceDigest) {
    this.partition = partition;
    this.change = change;
    this.sourceDigest = sourceDigest;
  }
}
