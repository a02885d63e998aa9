package io.lancemerge.spark.internal.cluster;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * What the driver learns of one partition's entries. Small blocks come along, which saves a job.
 */
final class HeldShare implements Serializable {
  private static final long serialVersionUID = 1L;

  /** Of each block of rows. */
  final ArrayList<Integer> sizes = new ArrayList<>();

  long rows;
  long bytes;
  long keyBytes;
  long digest;
  boolean hasAllKeys = true;
  byte @Nullable [] result;
  private @Nullable ArrayList<byte[]> rowBlocks = new ArrayList<>();
  private @Nullable ArrayList<byte[]> keyBlocks = new ArrayList<>();

  /** Reads all entries, and keeps the blocks of either kind if they have at most so many bytes. */
  HeldShare(Iterator<Tuple2<long[], byte[]>> entries, long mostBytes) {
    while (entries.hasNext()) {
      Tuple2<long[], byte[]> entry = entries.next();
      byte[] block = entry._2();
      digest = HeldEntry.digestAfter(digest, entry);
      if (HeldEntry.kind(entry) == HeldEntry.ROWS) {
        sizes.add(block.length);
        rows += HeldEntry.rows(entry);
        bytes += block.length;
        rowBlocks = bytes <= mostBytes ? with(rowBlocks, block) : null;
      } else if (HeldEntry.kind(entry) == HeldEntry.KEYS) {
        keyBytes += block.length;
        keyBlocks = keyBytes <= mostBytes ? with(keyBlocks, block) : null;
      } else if (HeldEntry.kind(entry) == HeldEntry.NO_KEYS) {
        hasAllKeys = false;
      } else {
        result = block;
      }
    }
  }

  private static @Nullable ArrayList<byte[]> with(
      @Nullable ArrayList<byte[]> blocks, byte[] block) {
    if (blocks != null) {
      blocks.add(block);
    }
    return blocks;
  }

  /** Null if they stayed on the executor. */
  @Nullable List<byte[]> blocks(int kind) {
    return kind == HeldEntry.ROWS ? rowBlocks : keyBlocks;
  }
}
