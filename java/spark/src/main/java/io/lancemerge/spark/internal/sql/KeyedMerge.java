package io.lancemerge.spark.internal.sql;

import io.lancemerge.internal.protocol.Clause;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.spark.internal.cluster.SourceRows;
import io.lancemerge.spark.internal.cluster.SparkCluster;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.table.EngineSql;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.BinaryComparison;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.IsNotNull;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Not;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.types.IntegralType;
import org.jspecify.annotations.Nullable;

/**
 * A MERGE that the engine matches and decides. Spark computes all that depends on the source alone,
 * as columns. What is left for the engine is to compare values that both compare alike.
 */
final class KeyedMerge {
  private final Statement statement;
  private final JoinKeys keys;
  private final EngineSql sql = new EngineSql();
  private final List<Column> columns;
  private final List<Expression> computed = new ArrayList<>();

  private KeyedMerge(Statement statement) {
    this.statement = statement;
    keys = new JoinKeys(statement);
    columns = keys.columns();
  }

  /** The write, or null if the engine's result could differ from Spark's. */
  static @Nullable Supplier<JsonObject> of(Statement statement) {
    KeyedMerge merge = new KeyedMerge(statement);
    if (statement.source == null || statement.readsItself || !merge.keys.areAllOfOn()) {
      return null;
    }
    List<Clause> clauses =
        merge.isPlainUpsert()
            ? merge.plainUpsert()
            : statement.clauses.stream().map(merge::clause).collect(Collectors.toList());
    if (clauses.contains(null)) {
      return null;
    }
    MergeSpec spec = merge.keys.matchOn(statement.mergeSpec());
    spec.clauses = List.copyOf(clauses);
    spec.parameters = merge.sql.parameters();
    Dataset<Row> rows = statement.source.select(merge.columns.toArray(new Column[0]));
    ClusterCall request = statement.request(spec, rows.schema());
    return () ->
        SparkCluster.drive(
            statement.spark, statement.table.location(), request, SourceRows.of(rows), null);
  }

  /** Whether each source row is written whole, and the same whether it matches or not. */
  private boolean isPlainUpsert() {
    List<When> clauses = statement.clauses;
    if (clauses.size() != 2
        || clauses.get(0).rows != Clause.Rows.MATCHED
        || !clauses.get(1).inserts()) {
      return false;
    }
    List<SetValue> inserted = clauses.get(1).values();
    long others = clauses.get(0).values().stream().filter(value -> !isKey(value)).count();
    return inserted.size() == statement.table.stored().getFields().size()
        && others + keys.values.size() == inserted.size()
        && !clauses.get(0).deletes()
        && clauses.stream().allMatch(clause -> clause.condition == null)
        && inserted.stream()
            .allMatch(
                value ->
                    isKey(value)
                        || (!keys.values.containsKey(value.name())
                            && value.path.size() == 1
                            && isAlwaysComputed(value)));
  }

  private List<Clause> plainUpsert() {
    columns.clear();
    // A key too large for its column would match no row, and then fail to be inserted.
    statement
        .clauses
        .get(1)
        .values()
        .forEach(value -> columns.add(Catalyst.column(value.expression).as(value.name())));
    return new ArrayList<>(
        List.of(
            new Clause(Clause.Rows.MATCHED, Clause.Action.UPDATE_ALL, null, null),
            new Clause(Clause.Rows.NOT_MATCHED, Clause.Action.INSERT_ALL, null, null)));
  }

  /** Whether a value sets a key to what it was matched with. */
  private boolean isKey(SetValue value) {
    Expression key = keys.values.get(value.name());
    Expression given = value.expression;
    boolean narrows =
        key != null
            && given instanceof Cast
            && given.dataType() instanceof IntegralType
            && key.dataType() instanceof IntegralType;
    return key != null
        && (Totals.areSame(key, given) || (narrows && Totals.areSame(key, ((Cast) given).child())));
  }

  /** Whether every source row needs a value, so that it may fail for any of them. */
  private boolean isAlwaysComputed(SetValue value) {
    return statement.isOfSource(value.expression)
        && Stream.of(Clause.Rows.MATCHED, Clause.Rows.NOT_MATCHED)
            .map(statement::group)
            .allMatch(
                group ->
                    !group.isEmpty()
                        && group.get(0).condition == null
                        && group.get(0).values().stream()
                            .anyMatch(
                                own ->
                                    own.path.equals(value.path)
                                        && own.expression.semanticEquals(value.expression)));
  }

  private @Nullable Clause clause(When clause) {
    boolean hasSource = clause.rows != Clause.Rows.NOT_MATCHED_BY_SOURCE;
    String condition = clause.condition == null ? null : operand(clause.condition, hasSource);
    Map<String, String> values = new LinkedHashMap<>();
    for (SetValue value : clause.neededValues()) {
      // An update that leaves the key alone may leave its rows and its index in place.
      if (clause.rows == Clause.Rows.MATCHED
          && isKey(value)
          && !clause.values().stream().allMatch(this::isKey)) {
        continue;
      } else if (!hasSource || !(isSafe(value.expression) || isAlwaysComputed(value))) {
        return null;
      }
      values.put(value.name(), sourceColumn(value.expression));
    }
    return clause.condition != null && condition == null
        ? null
        : clause.toEngine(clause.rows, condition, values);
  }

  private boolean isSafe(Expression expression) {
    return statement.isOfSource(expression) && Totals.cannotFail(expression);
  }

  private String sourceColumn(Expression expression) {
    int position =
        IntStream.range(0, computed.size())
            .filter(i -> computed.get(i).semanticEquals(expression))
            .findFirst()
            .orElse(computed.size());
    if (position == computed.size()) {
      computed.add(expression);
      columns.add(Catalyst.column(expression).as(When.PREFIX + position));
    }
    return "source." + When.PREFIX + position;
  }

  /** The engine's SQL for a condition or a part of one, or null. */
  private @Nullable String operand(Expression expression, boolean hasSource) {
    String name = statement.columnOf(expression);
    Literal constant = Totals.constant(expression);
    if (hasSource && isSafe(expression)) {
      return sourceColumn(expression);
    } else if (constant != null) {
      return sql.value(constant.value(), constant.dataType());
    } else if (name != null) {
      return statement.table.comparesAlike(name) ? "target." + EngineSql.quoted(name) : null;
    }
    List<Expression> children = Catalyst.children(expression);
    String operator = operator(expression);
    if (operator == null
        || children.stream()
            .anyMatch(child -> !child.dataType().equals(children.get(0).dataType()))) {
      return null;
    }
    return sql.apply(
        operator,
        children.stream().map(child -> operand(child, hasSource)).collect(Collectors.toList()));
  }

  private static @Nullable String operator(Expression expression) {
    if (expression instanceof BinaryComparison) {
      return ((BinaryComparison) expression).symbol();
    }
    return Map.of(
            And.class,
            "AND",
            Or.class,
            "OR",
            Not.class,
            "NOT",
            IsNull.class,
            "IS_NULL",
            IsNotNull.class,
            "IS_NOT_NULL")
        .get(expression.getClass());
  }
}
