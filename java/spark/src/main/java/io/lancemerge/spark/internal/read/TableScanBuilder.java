package io.lancemerge.spark.internal.read;

import io.lancemerge.internal.protocol.ScanSpec;
import io.lancemerge.spark.internal.table.EngineSql;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Takes over the columns, the limit, and those filters for which the engine gives Spark's answer.
 */
final class TableScanBuilder
    implements SupportsPushDownRequiredColumns, SupportsPushDownV2Filters, SupportsPushDownLimit {
  private final ReadableTable table;
  private final byte @Nullable [] rows;
  private final ScanSpec spec = new ScanSpec();
  private final EngineSql sql = new EngineSql();
  private final List<Predicate> pushed = new ArrayList<>();
  private final StructType columns;
  private boolean withAddress;

  TableScanBuilder(ReadableTable table, @Nullable Long version, byte @Nullable [] rows) {
    this.table = table;
    this.rows = rows;
    columns = table.schema();
    spec.version = version;
    spec.columns = List.of(columns.fieldNames());
  }

  /** A struct is read whole, whichever of its fields are wanted. */
  @Override
  public void pruneColumns(StructType required) {
    Set<String> names = Set.of(required.fieldNames());
    spec.columns =
        Arrays.stream(columns.fieldNames()).filter(names::contains).collect(Collectors.toList());
    withAddress = names.contains(ReadableTable.ADDRESS);
  }

  @Override
  public Predicate[] pushPredicates(Predicate[] predicates) {
    List<Predicate> left = new ArrayList<>();
    for (Predicate predicate : predicates) {
      String own = condition(predicate);
      if (own == null) {
        left.add(predicate);
      } else {
        pushed.add(predicate);
        spec.filter = spec.filter == null ? own : spec.filter + " AND " + own;
      }
    }
    spec.parameters = sql.parameters();
    return left.toArray(new Predicate[0]);
  }

  private @Nullable String condition(Expression expression) {
    if (!(expression instanceof Predicate) || expression.children().length == 0) {
      return null;
    }
    String operator = ((Predicate) expression).name();
    List<Expression> children = List.of(expression.children());
    if (Set.of("AND", "OR", "NOT").contains(operator)) {
      return sql.apply(
          operator, children.stream().map(this::condition).collect(Collectors.toList()));
    }
    // The column gives its type to the values.
    DataType type =
        children.stream()
            .map(this::column)
            .filter(Objects::nonNull)
            .map(StructField::dataType)
            .findFirst()
            .orElse(null);
    if (type == null) {
      return null;
    } else if (!operator.equals("IN")) {
      return sql.apply(
          operator,
          children.stream().map(child -> operand(child, type)).collect(Collectors.toList()));
    }
    List<Object> items =
        children.stream().skip(1).map(item -> value(item, type)).collect(Collectors.toList());
    return sql.apply(
        operator, Arrays.asList(operand(children.get(0), type), sql.values(items, type)));
  }

  private @Nullable String operand(Expression expression, DataType type) {
    StructField column = column(expression);
    if (column == null) {
      return sql.value(value(expression, type), type);
    }
    return column.dataType().equals(type) ? "target." + EngineSql.quoted(column.name()) : null;
  }

  private @Nullable StructField column(Expression expression) {
    if (!(expression instanceof NamedReference)) {
      return null;
    }
    String[] names = ((NamedReference) expression).fieldNames();
    return names.length == 1 && table.comparesAlike(names[0]) ? columns.apply(names[0]) : null;
  }

  private static @Nullable Object value(Expression expression, DataType type) {
    boolean fits =
        expression instanceof Literal && ((Literal<?>) expression).dataType().equals(type);
    return fits ? ((Literal<?>) expression).value() : null;
  }

  @Override
  public Predicate[] pushedPredicates() {
    return pushed.toArray(new Predicate[0]);
  }

  /** It holds for each task, and Spark applies it again to all. */
  @Override
  public boolean pushLimit(int limit) {
    spec.limit = (long) limit;
    return true;
  }

  @Override
  public Scan build() {
    StructType read = new StructType();
    for (String column : Objects.requireNonNull(spec.columns)) {
      read = read.add(columns.apply(column));
    }
    read = withAddress ? read.add(ReadableTable.ADDRESS, DataTypes.LongType) : read;
    return new TableScan(table.location(), spec, rows, read, pushed);
  }
}
