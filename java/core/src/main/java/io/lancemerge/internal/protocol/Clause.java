package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One WHEN clause of a merge. Immutable. */
public final class Clause implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  /** The rows that a clause is for. */
  public enum Rows {
    MATCHED("matched"),
    NOT_MATCHED("notMatched"),
    NOT_MATCHED_BY_SOURCE("notMatchedBySource");

    private final String wireName;

    Rows(String wireName) {
      this.wireName = wireName;
    }
  }

  /** What a clause does with a row. */
  public enum Action {
    UPDATE_ALL("updateAll"),
    UPDATE("update"),
    DELETE("delete"),
    DO_NOTHING("doNothing"),
    FAIL("fail"),
    INSERT_ALL("insertAll"),
    INSERT("insert");

    private final String wireName;

    Action(String wireName) {
      this.wireName = wireName;
    }
  }

  private final Rows rows;
  private final Action action;
  private final @Nullable String condition;
  private final @Nullable List<List<String>> values;

  /** Takes a SQL condition or null, and for {@code UPDATE} and {@code INSERT} each column's SQL. */
  public Clause(
      Rows rows, Action action, @Nullable String condition, @Nullable Map<String, String> values) {
    this.rows = rows;
    this.action = action;
    this.condition = condition;
    this.values = values == null ? null : pairs(values);
  }

  private static List<List<String>> pairs(Map<String, String> values) {
    List<List<String>> pairs = new ArrayList<>();
    values.forEach((column, sql) -> pairs.add(List.of(column, sql)));
    return pairs;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("rows", rows.wireName)
        .put("action", action.wireName)
        .put("condition", condition)
        .put("values", values);
  }
}
