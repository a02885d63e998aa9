package io.lancemerge.conformance.property;

import io.lancemerge.conformance.SourceKind;
import io.lancemerge.conformance.cases.Rows;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * One merge, in terms that both the library and the oracle understand.
 *
 * @param options the builder's options, by method name
 * @param tuning the speed-ups that are forced on or off
 */
record Merge(
    Rows source,
    SourceKind kind,
    List<String> keys,
    List<Clause> clauses,
    Map<String, Object> options,
    Map<String, Boolean> tuning) {

  /** The three groups of rows, named as in the builder's methods. */
  enum Group {
    MATCHED("whenMatched"),
    NOT_MATCHED("whenNotMatched"),
    BY_SOURCE("whenNotMatchedBySource");

    private final String prefix;

    Group(String prefix) {
      this.prefix = prefix;
    }
  }

  /** A clause. Its condition and values may be null. */
  record Clause(Group group, String action, String condition, Map<String, String> values) {
    Object call() {
      List<Object> arguments = new ArrayList<>();
      if (condition != null) {
        arguments.add(condition);
      }
      if (values != null) {
        arguments.add(values);
      }
      return Map.of(group.prefix + action, arguments);
    }
  }

  boolean enabled(String option) {
    return Boolean.TRUE.equals(options.get(option));
  }

  List<Object> calls() {
    List<Object> calls = new ArrayList<>();
    clauses.forEach(clause -> calls.add(clause.call()));
    options.forEach((name, value) -> calls.add(Map.of(name, value)));
    return calls;
  }

  @Override
  public String toString() {
    List<List<Object>> rows = source.all();
    return "on %s %s, tuning %s, from %s %s: %s"
        .formatted(
            keys,
            calls(),
            tuning,
            kind,
            source.schema(),
            rows.size() > 40 ? rows.size() + " rows" : source.batches());
  }
}
