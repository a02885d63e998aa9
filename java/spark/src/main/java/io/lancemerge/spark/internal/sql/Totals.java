package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.compat.Catalyst;
import java.util.Set;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.NumericType;
import org.jspecify.annotations.Nullable;

/**
 * Knows the expressions that cannot fail, and so may be computed for rows that will not need them.
 */
final class Totals {
  /** Each has a value for all values of its operands. */
  private static final Set<String> OPERATORS =
      Set.of(
          "Alias",
          "And",
          "AttributeReference",
          "Coalesce",
          "CurrentDate",
          "CurrentTimestamp",
          "EqualNullSafe",
          "EqualTo",
          "GetStructField",
          "GreaterThan",
          "GreaterThanOrEqual",
          "If",
          "In",
          "IsNotNull",
          "IsNull",
          "LessThan",
          "LessThanOrEqual",
          "Literal",
          "Lower",
          "Not",
          "Now",
          "Or",
          "Upper");

  private Totals() {}

  static boolean cannotFail(Expression expression) {
    if (expression instanceof Cast) {
      return constant(expression) != null
          || (isWidening(expression) && cannotFail(((Cast) expression).child()));
    }
    Class<?> type = expression.getClass();
    return type.getPackage() == Literal.class.getPackage()
        && OPERATORS.contains(type.getSimpleName())
        && Catalyst.children(expression).stream().allMatch(Totals::cannotFail);
  }

  private static boolean isWidening(Expression expression) {
    if (!(expression instanceof Cast)) {
      return false;
    }
    DataType from = ((Cast) expression).child().dataType();
    DataType to = expression.dataType();
    return from instanceof NullType
        || from.equals(to)
        || (from instanceof NumericType && to instanceof NumericType && Cast.canUpCast(from, to));
  }

  /** Whether two expressions give one value, in types that may differ in width. */
  static boolean areSame(Expression one, Expression other) {
    return withoutWidening(one).semanticEquals(withoutWidening(other));
  }

  private static Expression withoutWidening(Expression expression) {
    boolean isExact =
        !(expression.dataType() instanceof FloatType
            || expression.dataType() instanceof DoubleType);
    return isWidening(expression) && isExact
        ? withoutWidening(((Cast) expression).child())
        : expression;
  }

  /** The value of a literal, or of casts of one that succeed. Otherwise null. */
  static @Nullable Literal constant(Expression expression) {
    if (!Catalyst.nodes(expression).stream()
        .allMatch(own -> own instanceof Literal || own instanceof Cast)) {
      return null;
    }
    try {
      return new Literal(expression.eval(null), expression.dataType());
    } catch (RuntimeException invalid) {
      return null;
    }
  }
}
