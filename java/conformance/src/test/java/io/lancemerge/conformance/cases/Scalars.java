package io.lancemerge.conformance.cases;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import org.apache.arrow.memory.util.Float16;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseLargeVariableWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BaseVariableWidthViewVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** Stores a value, given as text, in a vector of any scalar type. */
final class Scalars {
  private static final LocalDateTime EPOCH = LocalDate.EPOCH.atStartOfDay();
  private static final long MILLIS_PER_DAY = Duration.ofDays(1).toMillis();

  private Scalars() {}

  static void set(FieldVector vector, int row, String text) {
    if (vector instanceof BitVector bits) {
      bits.setSafe(row, Boolean.parseBoolean(text) ? 1 : 0);
    } else if (vector instanceof FixedSizeBinaryVector binary) {
      binary.setSafe(row, Cells.bytes(text));
    } else if (vector instanceof BaseFixedWidthVector fixed) {
      setLittleEndian(fixed, row, bits(fixed.getField().getType(), text));
    } else if (vector instanceof BaseVariableWidthVector variable) {
      variable.setSafe(row, Cells.bytes(text));
    } else if (vector instanceof BaseLargeVariableWidthVector large) {
      large.setSafe(row, Cells.bytes(text));
    } else {
      ((BaseVariableWidthViewVector) vector).setSafe(row, Cells.bytes(text));
    }
  }

  private static void setLittleEndian(BaseFixedWidthVector vector, int row, BigInteger value) {
    int width = vector.getTypeWidth();
    if (value.bitLength() > width * Byte.SIZE) {
      throw new IllegalArgumentException(value + " does not fit " + vector.getField());
    }
    vector.setIndexDefined(row);
    for (int i = 0; i < width; i++) {
      byte part = value.shiftRight(i * Byte.SIZE).byteValue();
      vector.getDataBuffer().setByte((long) row * width + i, part);
    }
  }

  private static BigInteger bits(ArrowType type, String text) {
    if (type instanceof ArrowType.FloatingPoint floating) {
      return BigInteger.valueOf(floatBits(floating, text));
    } else if (type instanceof ArrowType.Decimal decimal) {
      return new BigDecimal(text).setScale(decimal.getScale()).unscaledValue();
    } else if (type instanceof ArrowType.Date date) {
      long days = LocalDate.parse(text).toEpochDay();
      return BigInteger.valueOf(date.getUnit() == DateUnit.DAY ? days : days * MILLIS_PER_DAY);
    } else if (type instanceof ArrowType.Time time) {
      return ticks(Duration.ofNanos(LocalTime.parse(text).toNanoOfDay()), time.getUnit());
    } else if (type instanceof ArrowType.Timestamp timestamp) {
      return ticks(Duration.between(EPOCH, LocalDateTime.parse(text)), timestamp.getUnit());
    }
    return new BigInteger(text);
  }

  /** Java's parser gives one NaN; "-NaN" stands for another, with the sign and a payload bit. */
  private static long floatBits(ArrowType.FloatingPoint type, String text) {
    if (text.equals("-NaN")) {
      return -1;
    }
    return switch (type.getPrecision()) {
      case HALF -> Float16.toFloat16(Float.parseFloat(text));
      case SINGLE -> Float.floatToRawIntBits(Float.parseFloat(text));
      case DOUBLE -> Double.doubleToRawLongBits(Double.parseDouble(text));
    };
  }

  private static BigInteger ticks(Duration duration, TimeUnit unit) {
    return BigDecimal.valueOf(duration.getSeconds())
        .add(BigDecimal.valueOf(duration.getNano(), 9))
        .movePointRight(3 * unit.ordinal())
        .toBigIntegerExact();
  }
}
