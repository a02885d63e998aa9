package io.lancemerge;

import io.lancemerge.internal.protocol.JsonObject;

/**
 * A source row that was left out, because one of its values cannot be stored. Immutable.
 *
 * @see MergeInsertBuilder#onBadRow
 */
public final class BadRow {
  private final long sourceRow;
  private final String column;
  private final String reason;

  BadRow(JsonObject row) {
    sourceRow = row.number("sourceRow");
    column = row.text("column");
    reason = row.text("reason");
  }

  /** Its place in the source, from 0, before any {@link Source#filter}. */
  public long sourceRow() {
    return sourceRow;
  }

  /** The column of the value. Of several bad values in a row, one is reported. */
  public String column() {
    return column;
  }

  /** What is wrong, for a person to read. It shows the value, and for files the file. */
  public String reason() {
    return reason;
  }

  @Override
  public String toString() {
    return "source row " + sourceRow + ": " + reason;
  }
}
