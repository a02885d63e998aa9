package io.lancemerge.spark;

import java.io.Serializable;

/** All that a partition sends to the driver. It holds no rows. */
final class Part implements Serializable {
  private static final long serialVersionUID = 1L;

  final int partition;

  /** The engine's account of the files written and the rows that they replace. */
  final String content;

  /** Equal for partitions of a merge that were cut from the same source rows; 0 for an insert. */
  final long sourceDigest;

  Part(int partition, String content, long sourceDigest) {
    this.partition = partition;
    this.content = content;
    this.sourceDigest = sourceDigest;
  }
}
