package io.lancemerge.conformance.property;

import io.lancemerge.LanceTable;
import io.lancemerge.StatementBuilder;
import io.lancemerge.conformance.cases.Calls;
import java.util.Map;

/**
 * An update by predicate, or a delete if it has no values.
 *
 * @param parameters the value of each {@code $name} in the predicate and the values
 */
record Statement(
    Map<String, String> values,
    String predicate,
    Map<String, Integer> parameters,
    Map<String, Object> options,
    Map<String, Boolean> tuning)
    implements Change {

  boolean deletes() {
    return values.isEmpty();
  }

  StatementBuilder builder(LanceTable table) {
    StatementBuilder builder =
        deletes() ? table.delete(predicate) : table.update(values, predicate);
    parameters.forEach(builder::parameter);
    options.forEach((name, value) -> Calls.invoke(builder, Map.of(name, value)));
    return builder;
  }
}
