package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.table.EngineSql;
import io.lancemerge.spark.internal.table.SpecialTypes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.objects.AssertNotNull;
import org.apache.spark.sql.catalyst.plans.logical.Assignment;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import scala.Option;

/** The value that a clause gives to a column, or to a field inside one. */
final class SetValue {
  /** The column, and then the names of the fields. */
  final List<String> path;

  /** With Spark's cast to the column's type. */
  final Expression expression;

  SetValue(Assignment assignment, Statement statement) {
    String table = statement.table.name();
    DataType type = assignment.key().dataType();
    List<String> found = NestedKeysRule.pathOf(assignment.key(), statement.relation);
    if (found == null) {
      throw Catalyst.refuse(
          table,
          "setting "
              + assignment.key().sql()
              + ", which is neither a column nor a field of a struct");
    }
    path = found;
    Expression value = withoutAlias(assignment.value());
    boolean isCast =
        value instanceof Cast && value.getTagValue(Cast.BY_TABLE_INSERTION()).isDefined();
    Expression given = withoutAlias(isCast ? ((Cast) value).child() : value);
    // The engine checks NOT NULL on just the rows that are written.
    Expression inner = given instanceof AssertNotNull ? ((AssertNotNull) given).child() : given;
    if (isCast) {
      Cast cast = (Cast) value;
      expression =
          new Cast(byName(inner, type, table), cast.dataType(), cast.timeZoneId(), cast.evalMode());
    } else {
      expression = inner;
    }
  }

  private static Expression withoutAlias(Expression expression) {
    return expression instanceof Alias ? withoutAlias(((Alias) expression).child()) : expression;
  }

  /**
   * Puts a struct's fields in the order of the table's, since a cast pairs them by their places.
   */
  private Expression byName(Expression value, DataType to, String table) {
    DataType from = value.dataType();
    if (isInOrder(from, to)) {
      return value;
    } else if (!(from instanceof StructType)) {
      throw Catalyst.refuse(
          table,
          "setting "
              + name()
              + " to structs with other fields, or in another order, inside "
              + from.typeName()
              + "s");
    }
    List<String> given = lowerNames(from);
    List<Expression> fields = new ArrayList<>();
    for (StructField wanted : ((StructType) to).fields()) {
      int position = given.indexOf(wanted.name().toLowerCase(Locale.ROOT));
      if (position < 0) {
        throw Catalyst.refuse(
            table, "setting " + name() + " to a struct without the field " + wanted.name());
      }
      fields.add(new Literal(UTF8String.fromString(wanted.name()), DataTypes.StringType));
      fields.add(
          byName(new GetStructField(value, position, Option.empty()), wanted.dataType(), table));
    }
    Expression struct =
        Scala.call(
            Catalyst.object("catalyst.expressions.CreateNamedStruct"),
            "apply",
            Scala.sequence(fields));
    return new If(new IsNull(value), new Literal(null, struct.dataType()), struct);
  }

  private static boolean isInOrder(DataType from, DataType to) {
    List<DataType> given = SpecialTypes.parts(from);
    List<DataType> wanted = SpecialTypes.parts(to);
    return from.getClass() != to.getClass()
        || (lowerNames(from).equals(lowerNames(to))
            && IntStream.range(0, given.size())
                .allMatch(i -> isInOrder(given.get(i), wanted.get(i))));
  }

  private static List<String> lowerNames(DataType type) {
    String[] names = type instanceof StructType ? ((StructType) type).fieldNames() : new String[0];
    return Arrays.stream(names)
        .map(name -> name.toLowerCase(Locale.ROOT))
        .collect(Collectors.toList());
  }

  boolean isNull() {
    Expression value = expression instanceof Cast ? ((Cast) expression).child() : expression;
    return value instanceof Literal && ((Literal) value).value() == null;
  }

  /** What is set, as the engine names it. */
  String name() {
    return path.size() == 1
        ? path.get(0)
        : path.stream().map(EngineSql::quoted).collect(Collectors.joining("."));
  }

  boolean overlaps(SetValue other) {
    int shared = Math.min(path.size(), other.path.size());
    return path.subList(0, shared).equals(other.path.subList(0, shared));
  }
}
