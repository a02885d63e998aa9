package io.lancemerge.spark.internal.sql;

import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.spark.internal.compat.Catalyst;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.BinaryComparison;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.EqualTo;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.IntegralType;

/**
 * The terms of ON that the engine can match on with Spark's result: a table's column, and a value
 * of the source.
 */
final class JoinKeys {
  /** The source's side of each key, by the table's column. */
  final Map<String, Expression> values = new LinkedHashMap<>();

  private final Map<String, Column> columns = new LinkedHashMap<>();
  private final Statement statement;
  private boolean nullsMatch;
  private final boolean isAllOfOn;

  JoinKeys(Statement statement) {
    this.statement = statement;
    List<Expression> terms = terms(statement.on);
    terms.stream().filter(EqualTo.class::isInstance).forEach(this::add);
    if (values.isEmpty()) {
      nullsMatch = true;
      terms.stream().filter(EqualNullSafe.class::isInstance).forEach(this::add);
    }
    isAllOfOn = values.size() == terms.size();
  }

  private static List<Expression> terms(Expression condition) {
    if (!(condition instanceof And)) {
      return List.of(condition);
    }
    return Catalyst.children(condition).stream()
        .flatMap(own -> terms(own).stream())
        .collect(Collectors.toList());
  }

  private void add(Expression term) {
    BinaryComparison equality = (BinaryComparison) term;
    add(equality.left(), equality.right());
    add(equality.right(), equality.left());
  }

  private void add(Expression ofTable, Expression ofSource) {
    Expression key = ofTable instanceof Cast ? ((Cast) ofTable).child() : ofTable;
    String name = statement.columnOf(key);
    if (name == null
        || !statement.isOfSource(ofSource)
        || !ofTable.dataType().equals(ofSource.dataType())) {
      return;
    }
    Column value = Catalyst.column(ofSource);
    if (!key.dataType().equals(ofTable.dataType())) {
      if (nullsMatch || !isWiderInteger(ofTable.dataType(), key.dataType())) {
        return;
      }
      // A number that the column cannot hold matches no row, as NULL does.
      long most = Long.MAX_VALUE >> (Long.SIZE - Byte.SIZE * key.dataType().defaultSize());
      value = functions.when(value.between(-most - 1, most), value.cast(key.dataType()));
    }
    if (statement.table.comparesAlike(name) && values.putIfAbsent(name, ofSource) == null) {
      columns.put(name, value.as(name));
    }
  }

  private static boolean isWiderInteger(DataType wide, DataType narrow) {
    return wide instanceof IntegralType
        && narrow instanceof IntegralType
        && wide.defaultSize() > narrow.defaultSize();
  }

  /** Whether ON has no other term. */
  boolean areAllOfOn() {
    return isAllOfOn;
  }

  /** The source's values, under the names of the table's columns. */
  List<Column> columns() {
    return new ArrayList<>(columns.values());
  }

  /** Has a merge match on them. */
  MergeSpec matchOn(MergeSpec spec) {
    spec.keys = List.copyOf(values.keySet());
    spec.nullKeysMatch = nullsMatch;
    return spec;
  }
}
