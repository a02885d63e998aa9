package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Says that Spark has matched a merge's rows, and what it read of the table to do so. Immutable.
 */
public final class ByAddress implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final String column;
  private final List<String> keys;
  private final List<String> reads;
  private final boolean readsAllRows;
  private final @Nullable String statement;

  /**
   * Describes one merge.
   *
   * @param column the source's column with the address of each row's match
   * @param readsAllRows whether rows that were not matched may have shaped the source
   * @param statement {@code delete} or {@code update}, or null for a MERGE
   */
  public ByAddress(
      String column,
      List<String> keys,
      List<String> reads,
      boolean readsAllRows,
      @Nullable String statement) {
    this.column = column;
    this.keys = List.copyOf(keys);
    this.reads = List.copyOf(reads);
    this.readsAllRows = readsAllRows;
    this.statement = statement;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("column", column)
        .put("keys", keys)
        .put("reads", reads)
        .put("readsAllRows", readsAllRows)
        .put("statement", statement);
  }
}
