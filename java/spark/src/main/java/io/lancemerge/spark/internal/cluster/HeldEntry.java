package io.lancemerge.spark.internal.cluster;

import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.Platform;
import scala.Tuple2;

/**
 * What a partition holds: blocks of rows or of keys, or the result of having written files. An
 * entry is a pair of arrays because every serializer of Spark's knows those classes.
 */
final class HeldEntry {
  static final int ROWS = 0;
  static final int KEYS = 1;

  /** Stands for the blocks of keys that were too many to keep. */
  static final int NO_KEYS = 2;

  static final int RESULT = 3;

  private HeldEntry() {}

  static Tuple2<long[], byte[]> ofRows(byte[] block, long rows) {
    long digest = XXH64.hashUnsafeBytes(block, Platform.BYTE_ARRAY_OFFSET, block.length, 0);
    return new Tuple2<>(new long[] {ROWS, rows, digest}, block);
  }

  static Tuple2<long[], byte[]> of(int kind, byte[] bytes) {
    return new Tuple2<>(new long[] {kind, 0, 0}, bytes);
  }

  static long kind(Tuple2<long[], byte[]> entry) {
    return entry._1()[0];
  }

  static long rows(Tuple2<long[], byte[]> entry) {
    return entry._1()[1];
  }

  /** The digest of a partition's rows up to the end of this entry. */
  static long digestAfter(long before, Tuple2<long[], byte[]> entry) {
    return kind(entry) == ROWS ? XXH64.hashLong(entry._1()[2], before) : before;
  }
}
