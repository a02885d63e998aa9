package io.lancemerge.spark.internal.table;

import io.lancemerge.internal.protocol.Parameters;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** Makes the engine's SQL for a condition of Spark's. Values are bound, and names are quoted. */
public final class EngineSql {
  /** The dates whose text the engine reads. */
  private static final long FIRST_DAY = LocalDate.of(1, 1, 2).toEpochDay();

  private static final long LAST_DAY = LocalDate.of(9999, 12, 30).toEpochDay();
  private static final long DAY_MICROS = 86_400_000_000L;

  /** Well within the engine's limits on the size and the depth of an expression. */
  private static final int MOST_OPERATORS = 48;

  private Parameters parameters = Parameters.NONE;
  private int bound;
  private int operators;

  /** A name, whatever characters it holds. */
  public static String quoted(String name) {
    return "`" + name.replace("`", "``") + "`";
  }

  /** One of Spark's comparisons or connectives. Null if an operand is, or if there are too many. */
  public @Nullable String apply(String operator, List<@Nullable String> operands) {
    if (operands.stream().anyMatch(Objects::isNull) || ++operators > MOST_OPERATORS) {
      return null;
    }
    switch (operator) {
      case "NOT":
        return "(NOT " + operands.get(0) + ")";
      case "IS_NULL":
        return "(" + operands.get(0) + " IS NULL)";
      case "IS_NOT_NULL":
        return "(" + operands.get(0) + " IS NOT NULL)";
      case "IN":
        return "(" + operands.get(0) + " IN (" + operands.get(1) + "))";
      case "STARTS_WITH":
        return "starts_with(" + String.join(", ", operands) + ")";
      case "<=>":
        return "(" + String.join(" IS NOT DISTINCT FROM ", operands) + ")";
      case "AND":
      case "OR":
      case "=":
      case "<>":
      case "<":
      case "<=":
      case ">":
      case ">=":
        return "(" + String.join(" " + operator + " ", operands) + ")";
      default:
        return null;
    }
  }

  /** Binds a value in Spark's internal form. Null if it is NULL, or could arrive as another. */
  public @Nullable String value(@Nullable Object value, DataType type) {
    Object plain = toJava(value, type);
    return plain == null ? null : bind(plain);
  }

  /** The same for the items of IN. */
  public @Nullable String values(List<Object> values, DataType type) {
    List<Object> plain =
        values.stream().map(value -> toJava(value, type)).collect(Collectors.toList());
    return plain.isEmpty() || plain.contains(null) ? null : bind(plain);
  }

  /** All that has been bound. */
  public Parameters parameters() {
    return parameters;
  }

  private String bind(Object value) {
    String name = "p" + bound++;
    parameters = parameters.with(name, value);
    return "$" + name;
  }

  private static @Nullable Object toJava(@Nullable Object value, DataType type) {
    if (value instanceof UTF8String) {
      String text = value.toString();
      return type.equals(DataTypes.StringType) && UTF8String.fromString(text).equals(value)
          ? text
          : null;
    } else if (value instanceof Decimal) {
      return ((Decimal) value).toJavaBigDecimal();
    } else if (value instanceof Integer && type instanceof DateType) {
      return isInRange((int) value) ? LocalDate.ofEpochDay((int) value) : null;
    } else if (value instanceof Long
        && (type instanceof TimestampType || type instanceof TimestampNTZType)) {
      if (!isInRange((long) value / DAY_MICROS)) {
        return null;
      }
      Instant instant = Instant.EPOCH.plus((long) value, ChronoUnit.MICROS);
      return type instanceof TimestampType
          ? instant
          : LocalDateTime.ofInstant(instant, ZoneOffset.UTC);
    }
    boolean isPlain =
        type instanceof IntegralType || type instanceof BooleanType || type instanceof BinaryType;
    return isPlain ? value : null;
  }

  private static boolean isInRange(long day) {
    return day >= FIRST_DAY && day <= LAST_DAY;
  }
}
