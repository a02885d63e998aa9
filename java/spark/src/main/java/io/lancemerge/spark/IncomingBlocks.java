package io.lancemerge.spark;

import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import scala.Tuple2;

/** What one partition receives: the target's blocks and then the source's, one to a row. */
final class IncomingBlocks implements Iterator<InternalRow> {
  static final Schema SCHEMA =
      new Schema(List.of(Field.nullable("block", ArrowType.Binary.INSTANCE)));

  private final Iterator<Tuple2<long[], byte[]>> target;
  private final Iterator<Tuple2<long[], byte[]>> source;

  IncomingBlocks(Iterator<Tuple2<long[], byte[]>> target, Iterator<Tuple2<long[], byte[]>> source) {
    this.target = target;
    this.source = source;
  }

  /**
   * Reads the completion records, which come before the blocks.
   *
   * @return a digest of the whole source, or nothing if a map task failed
   */
  OptionalLong readCompletions(int targetTasks, int sourceTasks) {
    return readCompletions(target, targetTasks).isPresent()
        ? readCompletions(source, sourceTasks)
        : OptionalLong.empty();
  }

  private static OptionalLong readCompletions(Iterator<Tuple2<long[], byte[]>> side, int mapTasks) {
    long digest = 0;
    for (int i = 0; i < mapTasks; i++) {
      long[] key = side.hasNext() ? side.next()._1() : null;
      if (key == null || !ShuffleKey.isCompletion(key)) {
        return OptionalLong.empty();
      }
      digest = XXH64.hashLong(ShuffleKey.digest(key), digest);
    }
    return OptionalLong.of(digest);
  }

  @Override
  public boolean hasNext() {
    return target.hasNext() || source.hasNext();
  }

  @Override
  public InternalRow next() {
    return new GenericInternalRow(new Object[] {(target.hasNext() ? target : source).next()._2()});
  }
}
