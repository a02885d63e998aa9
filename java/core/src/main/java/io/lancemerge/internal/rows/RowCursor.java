package io.lancemerge.internal.rows;

import java.util.ArrayDeque;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** One pass over rows. */
abstract class RowCursor implements AutoCloseable {
  /** What {@link #next} gives after the last row. */
  static final Object END = new Object();

  private static final int SAMPLE_ROWS = 1024;
  private static final int SAMPLE_BYTES = 4 << 20;

  private final ArrayDeque<@Nullable Object[]> sampled = new ArrayDeque<>();
  private boolean ended;

  /** The next row, which may be overwritten by the one after it, or {@link #END}. */
  protected abstract @Nullable Object read() throws Exception;

  final @Nullable Object next() throws Exception {
    return sampled.isEmpty() ? unsampled() : sampled.remove()[0];
  }

  /** Shows copies of the first rows to a layout, and keeps them for {@link #next}. */
  final void sample(Layout layout, UnaryOperator<@Nullable Object> copy) throws Exception {
    for (long bytes = 0; sampled.size() < SAMPLE_ROWS && bytes < SAMPLE_BYTES; ) {
      Object row = unsampled();
      if (row == END) {
        return;
      }
      sampled.add(new Object[] {copy.apply(row)});
      layout.observe(row);
      bytes += Containers.weigh(row);
    }
  }

  private @Nullable Object unsampled() throws Exception {
    Object row = ended ? END : read();
    ended = row == END;
    return row;
  }
}
