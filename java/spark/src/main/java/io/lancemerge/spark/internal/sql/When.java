package io.lancemerge.spark.internal.sql;

import io.lancemerge.internal.protocol.Clause;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.jspecify.annotations.Nullable;

/** One clause of a statement. */
final class When {
  /** Starts the names of the columns that carry values to the engine. */
  static final String PREFIX = "_lance_merge_";

  final Clause.Rows rows;
  final @Nullable Expression condition;
  private final @Nullable List<SetValue> values;

  /** Without values it deletes. */
  When(Clause.Rows rows, @Nullable Expression condition, @Nullable List<SetValue> values) {
    this.rows = rows;
    this.condition = condition;
    this.values = values;
  }

  boolean deletes() {
    return values == null;
  }

  boolean inserts() {
    return rows == Clause.Rows.NOT_MATCHED;
  }

  List<SetValue> values() {
    return values == null ? List.of() : values;
  }

  /** Its values without the NULLs that an insert stores anyway, but at least one. */
  List<SetValue> neededValues() {
    List<SetValue> needed =
        values().stream()
            .filter(value -> !inserts() || !value.isNull())
            .collect(Collectors.toList());
    return needed.isEmpty() ? values() : needed;
  }

  /** The engine's clause for some rows, given the SQL of its condition and of its values. */
  Clause toEngine(Clause.Rows group, @Nullable String when, Map<String, String> set) {
    if (deletes()) {
      return new Clause(group, Clause.Action.DELETE, when, null);
    }
    return new Clause(group, inserts() ? Clause.Action.INSERT : Clause.Action.UPDATE, when, set);
  }
}
