package io.lancemerge.internal.rows;

import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DateDayVector;
import org.apache.arrow.vector.Decimal256Vector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.DurationVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.TimeMicroVector;
import org.apache.arrow.vector.TimeNanoVector;
import org.apache.arrow.vector.TimeStampVector;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** Writes values that have no parts, and JSON. */
final class ScalarWriter extends ValueWriter {
  private final Setter setter;

  ScalarWriter(Layout layout, FieldVector vector, BatchState batch, String column) {
    super(layout, batch, column);
    setter = setter(vector, layout.type == null ? ArrowType.Null.INSTANCE : layout.type);
  }

  @Override
  void write(int index, Object value) {
    setter.set(index, value);
  }

  private Setter setter(FieldVector vector, ArrowType type) {
    switch (type.getTypeID()) {
      case Bool:
        return (index, value) ->
            ((BitVector) vector).setSafe(index, Scalars.toBoolean(value) ? 1 : 0);
      case Int:
        return integers((BaseIntVector) vector, (ArrowType.Int) type);
      case FloatingPoint:
        return vector instanceof Float8Vector
            ? (index, value) -> ((Float8Vector) vector).setSafe(index, Numbers.toDouble(value))
            : (index, value) ->
                ((Float4Vector) vector).setSafe(index, Numbers.toFloat(value, layout.rounds));
      case Decimal:
        return decimals(vector, (ArrowType.Decimal) type);
      case Utf8:
        return (index, value) -> put(vector, index, text(value));
      case Binary:
        return bytes(vector);
      case Date:
        return (index, value) -> {
          long days = Times.toDate(value).toEpochDay();
          int exact = (int) Numbers.toLong(days, Integer.MIN_VALUE, Integer.MAX_VALUE);
          ((DateDayVector) vector).setSafe(index, exact);
        };
      case Time:
        return (index, value) -> {
          LocalTime time = Times.toTime(value);
          if (vector instanceof TimeNanoVector) {
            ((TimeNanoVector) vector).setSafe(index, time.toNanoOfDay());
          } else {
            long micros = Times.count(time.toSecondOfDay(), time.getNano(), TimeUnit.MICROSECOND);
            ((TimeMicroVector) vector).setSafe(index, micros);
          }
        };
      case Timestamp:
        return timestamps((TimeStampVector) vector, (ArrowType.Timestamp) type);
      case Duration:
        TimeUnit unit = ((ArrowType.Duration) type).getUnit();
        return (index, value) -> {
          Duration time = Times.toDuration(value);
          ((DurationVector) vector)
              .setSafe(index, Times.count(time.getSeconds(), time.getNano(), unit));
        };
      default:
        String why =
            layout.type == null
                ? "neither the table nor the first rows give the column a type"
                : "only Arrow data can fill that type";
        return (index, value) -> {
          throw new Unfit(why);
        };
    }
  }

  private static Setter integers(BaseIntVector vector, ArrowType.Int type) {
    int bits = type.getBitWidth() - (type.getIsSigned() ? 1 : 0);
    if (bits == Long.SIZE) {
      return (index, value) -> {
        BigInteger whole = Numbers.toBigInteger(value);
        if (whole.signum() < 0 || whole.bitLength() > bits) {
          throw Unfit.outOfRange();
        }
        vector.setWithPossibleTruncate(index, whole.longValue());
      };
    }
    long max = (1L << bits) - 1;
    long min = type.getIsSigned() ? ~max : 0;
    return (index, value) -> vector.setWithPossibleTruncate(index, Numbers.toLong(value, min, max));
  }

  private static Setter decimals(FieldVector vector, ArrowType.Decimal type) {
    int precision = type.getPrecision();
    int scale = type.getScale();
    return vector instanceof DecimalVector
        ? (index, value) ->
            ((DecimalVector) vector).setSafe(index, Numbers.toDecimal(value, precision, scale))
        : (index, value) ->
            ((Decimal256Vector) vector).setSafe(index, Numbers.toDecimal(value, precision, scale));
  }

  private byte[] text(Object value) {
    if (value instanceof String) {
      return Scalars.utf8((String) value);
    }
    if (value instanceof EncodedText) {
      return ((EncodedText) value).bytes;
    }
    if (layout.isJson) {
      return Scalars.utf8(JsonText.print(value, layout.classes));
    }
    return Scalars.utf8(
        value instanceof Number && layout.isGuessed() ? value.toString() : Scalars.toText(value));
  }

  private Setter bytes(FieldVector vector) {
    ArrowType uuid = new ArrowType.FixedSizeBinary(Scalars.UUID_BYTES);
    boolean takesUuids = layout.target != null && uuid.equals(Columns.storageType(layout.target));
    return (index, value) -> {
      boolean spellsUuid = takesUuids && value instanceof CharSequence;
      put(vector, index, Scalars.toBytes(spellsUuid ? Scalars.toUuid(value) : value));
    };
  }

  private static Setter timestamps(TimeStampVector vector, ArrowType.Timestamp type) {
    TimeUnit unit = type.getUnit();
    if (type.getTimezone() == null) {
      return (index, value) -> {
        LocalDateTime time = Times.toLocalDateTime(value);
        vector.setSafe(
            index, Times.count(time.toEpochSecond(ZoneOffset.UTC), time.getNano(), unit));
      };
    }
    return (index, value) -> {
      Instant time = Times.toInstant(value);
      vector.setSafe(index, Times.count(time.getEpochSecond(), time.getNano(), unit));
    };
  }

  private void put(FieldVector vector, int index, byte[] bytes) {
    ((BaseVariableWidthVector) vector).setSafe(index, bytes);
    batch.bytes += bytes.length;
  }

  private interface Setter {
    void set(int index, Object value);
  }
}
