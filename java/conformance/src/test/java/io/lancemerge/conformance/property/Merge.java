package io.lancemerge.conformance.property;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.conformance.SourceKind;
import io.lancemerge.conformance.cases.Calls;
import io.lancemerge.conformance.cases.Rows;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * One merge. Its expressions say {@code source.x} and {@code target.x}, whatever its SQL says.
 *
 * @param terms the conditions of ON beside the keys
 * @param sql the statement that describes it to the library, or null if the builder's methods do
 */
record Merge(
    Rows source,
    SourceKind kind,
    List<Key> keys,
    List<String> terms,
    List<Clause> clauses,
    Map<String, Object> options,
    Map<String, Boolean> tuning,
    MergeSql sql)
    implements Change {

  /** A column of the table, and the expression over the source that it must equal. */
  record Key(String column, String source, boolean nullsMatch) {
    String equality(boolean sourceFirst) {
      String sign = nullsMatch ? " IS NOT DISTINCT FROM " : " = ";
      return sourceFirst ? source + sign + "target." + column : "target." + column + sign + source;
    }
  }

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

  Merge spelled(MergeSql spelling, Map<String, Object> withOptions) {
    return new Merge(source, kind, keys, terms, clauses, withOptions, tuning, spelling);
  }

  /** What a clause that writes stores in a table of these columns. */
  Map<String, String> values(Clause clause, List<String> columns) {
    if (clause.values() != null) {
      return clause.values();
    }
    Map<String, String> values = new LinkedHashMap<>();
    source.names().stream()
        .filter(columns::contains)
        .forEach(name -> values.put(name, "source." + name));
    return values;
  }

  /** The source as the library gets it. */
  Rows given() {
    if (sql == null) {
      return source;
    }
    List<Field> fields =
        source.schema().getFields().stream()
            .map(f -> new Field(sql.name(f.getName()), f.getFieldType(), f.getChildren()))
            .toList();
    return new Rows(new Schema(fields), source.batches());
  }

  MergeInsertBuilder builder(LanceTable table) {
    String[] columns = keys.stream().map(Key::column).toArray(String[]::new);
    return Calls.apply(sql == null ? table.mergeInsert(columns) : table.merge(sql.text()), calls());
  }

  private List<Object> calls() {
    List<Object> calls = new ArrayList<>();
    if (sql == null) {
      clauses.forEach(clause -> calls.add(clause.call()));
      calls.add(Map.of("nullKeysMatch", keys.get(0).nullsMatch()));
    }
    options.forEach((name, value) -> calls.add(Map.of(name, value)));
    return calls;
  }

  @Override
  public String toString() {
    List<List<Object>> rows = source.all();
    return "%s %s, tuning %s, from %s %s: %s"
        .formatted(
            sql == null ? "on " + keys.stream().map(Key::column).toList() : sql.text(),
            calls(),
            tuning,
            kind,
            given().schema(),
            rows.size() > 40 ? rows.size() + " rows" : source.batches());
  }
}
