package io.lancemerge.internal.protocol;

import static java.time.format.DateTimeFormatter.ISO_LOCAL_DATE_TIME;
import static java.time.format.DateTimeFormatter.ISO_LOCAL_TIME;

import io.lancemerge.InvalidInputException;
import io.lancemerge.internal.Arguments;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A value or a list of values, as one Arrow type and the text of each, which that type parses. */
final class ParameterValue implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  /** Of two numbers in one list, the later kind holds both. */
  private enum Kind {
    NULL,
    INTEGER,
    DECIMAL,
    FLOAT,
    DOUBLE,
    BOOLEAN,
    TEXT,
    UUID,
    BYTES,
    DATE,
    TIME,
    LOCAL_TIMESTAMP,
    INSTANT,
    DURATION
  }

  private final String name;
  private final boolean isList;
  private final List<@Nullable String> texts = new ArrayList<>();
  private Kind kind = Kind.NULL;
  private long wholeDigits = 1;
  private long scale;
  private boolean hasNanoseconds;

  ParameterValue(String name, @Nullable Object value) {
    this.name = name;
    boolean isArray = value != null && value.getClass().isArray() && !(value instanceof byte[]);
    isList = isArray || value instanceof Collection;
    if (isArray) {
      for (int i = 0; i < Array.getLength(value); i++) {
        texts.add(text(Array.get(value, i)));
      }
    } else {
      for (Object item : isList ? (Collection<?>) value : Collections.singleton(value)) {
        texts.add(text(item));
      }
    }
  }

  private @Nullable String text(@Nullable Object value) {
    if (value == null) {
      return null;
    } else if (value instanceof Number) {
      return number((Number) value);
    } else if (value instanceof CharSequence || value instanceof Character) {
      return as(Kind.TEXT, value);
    } else if (value instanceof Enum) {
      return as(Kind.TEXT, ((Enum<?>) value).name());
    } else if (value instanceof Boolean) {
      return as(Kind.BOOLEAN, value);
    } else if (value instanceof UUID) {
      return as(Kind.UUID, value);
    } else if (value instanceof byte[]) {
      return as(Kind.BYTES, Base64.getEncoder().encodeToString((byte[]) value));
    }
    return time(asJavaTime(value));
  }

  private String number(Number value) {
    if (value instanceof Float || value instanceof Double) {
      return as(value instanceof Float ? Kind.FLOAT : Kind.DOUBLE, value);
    }
    boolean isBig = value instanceof BigDecimal || value instanceof BigInteger;
    boolean isInteger =
        value instanceof Long
            || value instanceof Integer
            || value instanceof Short
            || value instanceof Byte;
    if (!isBig && !isInteger) {
      throw unknown(value);
    }
    BigDecimal exact = new BigDecimal(value.toString());
    wholeDigits = Math.max(wholeDigits, (long) exact.precision() - exact.scale());
    scale = Math.max(scale, exact.scale());
    if (wholeDigits + scale > 76) {
      throw refusal("has more than 76 digits");
    }
    return as(isBig ? Kind.DECIMAL : Kind.INTEGER, exact.toPlainString());
  }

  private static Object asJavaTime(Object value) {
    if (value instanceof java.sql.Date) {
      return ((java.sql.Date) value).toLocalDate();
    } else if (value instanceof java.sql.Time) {
      return ((java.sql.Time) value).toLocalTime();
    } else if (value instanceof java.util.Date) {
      return ((java.util.Date) value).toInstant();
    } else if (value instanceof OffsetDateTime) {
      return ((OffsetDateTime) value).toInstant();
    }
    return value instanceof ZonedDateTime ? ((ZonedDateTime) value).toInstant() : value;
  }

  private String time(Object value) {
    if (value instanceof LocalDate) {
      return as(Kind.DATE, value);
    } else if (value instanceof LocalTime) {
      LocalTime time = (LocalTime) value;
      return as(Kind.TIME, time.getNano(), ISO_LOCAL_TIME.format(time));
    } else if (value instanceof LocalDateTime) {
      LocalDateTime time = (LocalDateTime) value;
      return as(Kind.LOCAL_TIMESTAMP, time.getNano(), ISO_LOCAL_DATE_TIME.format(time));
    } else if (value instanceof Instant) {
      return as(Kind.INSTANT, ((Instant) value).getNano(), value);
    } else if (value instanceof Duration) {
      Duration length = (Duration) value;
      BigInteger seconds = BigInteger.valueOf(length.getSeconds());
      BigInteger nanos = BigInteger.valueOf(length.getNano());
      return as(Kind.DURATION, seconds.multiply(BigInteger.TEN.pow(9)).add(nanos));
    }
    throw unknown(value);
  }

  private String as(Kind own, int nanoOfSecond, Object text) {
    hasNanoseconds |= nanoOfSecond % 1000 != 0;
    return as(own, text);
  }

  private String as(Kind own, Object text) {
    Kind later = own.compareTo(kind) > 0 ? own : kind;
    if (own != kind && kind != Kind.NULL && later.compareTo(Kind.DOUBLE) > 0) {
      throw refusal("has values of different kinds");
    }
    kind = later;
    return text.toString();
  }

  private InvalidInputException unknown(Object value) {
    return refusal("is a " + value.getClass().getName() + ", for which SQL has no value");
  }

  private InvalidInputException refusal(String problem) {
    return Arguments.invalid("The parameter $" + name + " " + problem);
  }

  private String type() {
    String unit = hasNanoseconds ? "ns" : "us";
    switch (kind) {
      case INTEGER:
        return "Int64";
      case DECIMAL:
        long digits = wholeDigits + scale;
        return (digits > 38 ? "Decimal256(" : "Decimal128(") + digits + ", " + scale + ")";
      case FLOAT:
        return "Float32";
      case DOUBLE:
        return "Float64";
      case BOOLEAN:
        return "Boolean";
      case TEXT:
      case UUID:
        return "Utf8";
      case BYTES:
        return "Binary";
      case DATE:
        return "Date32";
      case TIME:
        return "Time64(" + unit + ")";
      case LOCAL_TIMESTAMP:
        return "Timestamp(" + unit + ")";
      case INSTANT:
        return "Timestamp(" + unit + ", \"+00:00\")";
      case DURATION:
        return "Duration(ns)";
      default:
        return "Null";
    }
  }

  @Override
  public void writeTo(Fields json) {
    json.put("type", type())
        .put("values", texts)
        .put("isList", isList)
        .put("isUuid", kind == Kind.UUID);
  }
}
