package io.lancemerge.internal.protocol;

import org.jspecify.annotations.Nullable;

/** A computed column of a source or, without a column's name, a filter. Immutable. */
public final class SourceStep implements JsonWritable {
  private final @Nullable String column;
  private final String sql;

  /** The engine checks the SQL. */
  public SourceStep(@Nullable String column, String sql) {
    this.column = column;
    this.sql = sql;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("column", column).put("sql", sql);
  }
}
