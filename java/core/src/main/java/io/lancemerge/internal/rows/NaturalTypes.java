package io.lancemerge.internal.rows;

import static java.util.Map.entry;
import static org.apache.arrow.vector.types.TimeUnit.NANOSECOND;

import java.lang.invoke.MethodType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Map;
import java.util.UUID;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;

/** The type that a Java scalar has where no column of the table gives it one. */
final class NaturalTypes {
  static final ArrowType LONG = new ArrowType.Int(64, true);
  static final ArrowType FLOAT = new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
  static final ArrowType DOUBLE = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
  static final ArrowType DECIMAL = new ArrowType.Decimal(38, 18, 128);
  static final ArrowType DATE = new ArrowType.Date(DateUnit.DAY);
  static final ArrowType TIME = new ArrowType.Time(NANOSECOND, 64);

  /** In nanoseconds, since {@code Instant.now()} has them. */
  private static final ArrowType INSTANT = new ArrowType.Timestamp(NANOSECOND, "UTC");

  private static final Map<Class<?>, ArrowType> TYPES =
      Map.ofEntries(
          entry(Boolean.class, ArrowType.Bool.INSTANCE),
          entry(Byte.class, new ArrowType.Int(8, true)),
          entry(Short.class, new ArrowType.Int(16, true)),
          entry(Integer.class, new ArrowType.Int(32, true)),
          entry(Long.class, LONG),
          entry(Float.class, FLOAT),
          entry(Double.class, DOUBLE),
          entry(BigDecimal.class, DECIMAL),
          entry(BigInteger.class, new ArrowType.Decimal(38, 0, 128)),
          entry(String.class, ArrowType.Utf8.INSTANCE),
          entry(Character.class, ArrowType.Utf8.INSTANCE),
          entry(UUID.class, ArrowType.Utf8.INSTANCE),
          entry(byte[].class, ArrowType.Binary.INSTANCE),
          entry(LocalDate.class, DATE),
          entry(java.sql.Date.class, DATE),
          entry(LocalTime.class, TIME),
          entry(Time.class, TIME),
          entry(LocalDateTime.class, new ArrowType.Timestamp(NANOSECOND, null)),
          entry(Instant.class, INSTANT),
          entry(OffsetDateTime.class, INSTANT),
          entry(ZonedDateTime.class, INSTANT),
          entry(Timestamp.class, INSTANT),
          entry(java.util.Date.class, INSTANT),
          entry(Duration.class, new ArrowType.Duration(NANOSECOND)));

  private NaturalTypes() {}

  /** Null for a class that is not a scalar. */
  static @Nullable ArrowType of(Class<?> type) {
    ArrowType known = TYPES.get(type.isPrimitive() ? boxed(type) : type);
    if (known != null) {
      return known;
    }
    if (Enum.class.isAssignableFrom(type) || CharSequence.class.isAssignableFrom(type)) {
      return ArrowType.Utf8.INSTANCE;
    }
    return ByteBuffer.class.isAssignableFrom(type) ? ArrowType.Binary.INSTANCE : null;
  }

  static Class<?> boxed(Class<?> type) {
    return MethodType.methodType(type).wrap().returnType();
  }

  static boolean isIntOrFloat(@Nullable ArrowType type) {
    return type instanceof ArrowType.Int || type instanceof ArrowType.FloatingPoint;
  }

  static boolean isNumber(@Nullable ArrowType type) {
    return isIntOrFloat(type) || type instanceof ArrowType.Decimal;
  }

  /** A column's type, or a wider one of its kind if the value's class or its digits need that. */
  static @Nullable ArrowType holding(@Nullable ArrowType column, Object value) {
    ArrowType own = TYPES.get(value.getClass());
    if (column instanceof ArrowType.Int && own instanceof ArrowType.Int) {
      int bits = ((ArrowType.Int) own).getBitWidth();
      return bits > ((ArrowType.Int) column).getBitWidth() ? own : column;
    }
    if (column instanceof ArrowType.Decimal && value instanceof BigDecimal) {
      return withDigitsOf((ArrowType.Decimal) column, ((BigDecimal) value).stripTrailingZeros());
    }
    boolean isWider = DOUBLE.equals(own) || (FLOAT.equals(own) && !DOUBLE.equals(column));
    return column instanceof ArrowType.FloatingPoint && isWider ? own : column;
  }

  /** A value with more digits than any such type has is left for the writer to refuse. */
  private static ArrowType withDigitsOf(ArrowType.Decimal column, BigDecimal value) {
    long before = value.signum() == 0 ? 0 : (long) value.precision() - value.scale();
    long whole = Math.max(column.getPrecision() - column.getScale(), before);
    int scale = Math.max(column.getScale(), value.scale());
    return whole + scale > (column.getBitWidth() == 256 ? 76 : 38)
        ? column
        : new ArrowType.Decimal((int) whole + scale, scale, column.getBitWidth());
  }

  /**
   * The type for the values seen so far and one more. A parser picks each number's class by its
   * size, so all integers are long. Numbers among text are text. Of other kinds, the first decides.
   */
  static ArrowType widened(@Nullable ArrowType before, ArrowType next) {
    ArrowType wide = next instanceof ArrowType.Int ? LONG : next;
    if (before == null || before.equals(wide)) {
      return wide;
    }
    if (!isNumber(before) || !isNumber(wide)) {
      return isNumber(before) && wide instanceof ArrowType.Utf8 ? wide : before;
    }
    if (before instanceof ArrowType.FloatingPoint || wide instanceof ArrowType.FloatingPoint) {
      return DOUBLE;
    }
    return before.equals(DECIMAL) || wide.equals(LONG) ? before : wide;
  }
}
