package io.lancemerge.internal.rows;

import static java.time.ZoneOffset.UTC;
import static java.util.Map.entry;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.types.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Converts a scanned value exactly into a scalar class, or throws {@link Unfit}. */
final class ScalarCasts {
  private static final Map<Class<?>, UnaryOperator<Object>> CASTS =
      Map.ofEntries(
          entry(Boolean.class, Scalars::toBoolean),
          entry(Byte.class, v -> (byte) Numbers.toLong(v, Byte.MIN_VALUE, Byte.MAX_VALUE)),
          entry(Short.class, v -> (short) Numbers.toLong(v, Short.MIN_VALUE, Short.MAX_VALUE)),
          entry(Integer.class, v -> (int) Numbers.toLong(v, Integer.MIN_VALUE, Integer.MAX_VALUE)),
          entry(Long.class, v -> Numbers.toLong(v, Long.MIN_VALUE, Long.MAX_VALUE)),
          entry(Float.class, v -> Numbers.toFloat(v, false)),
          entry(Double.class, Numbers::toDouble),
          entry(BigDecimal.class, Numbers::toBigDecimal),
          entry(BigInteger.class, Numbers::toBigInteger),
          entry(String.class, Scalars::toText),
          entry(CharSequence.class, Scalars::toText),
          entry(Character.class, ScalarCasts::toCharacter),
          entry(UUID.class, Scalars::toUuid),
          entry(byte[].class, Scalars::toBytes),
          entry(ByteBuffer.class, v -> ByteBuffer.wrap(Scalars.toBytes(v))),
          entry(LocalDate.class, Times::toDate),
          entry(LocalTime.class, Times::toTime),
          entry(LocalDateTime.class, Times::toLocalDateTime),
          entry(Instant.class, Times::toInstant),
          entry(OffsetDateTime.class, v -> Times.toInstant(v).atOffset(UTC)),
          entry(ZonedDateTime.class, v -> Times.toInstant(v).atZone(UTC)),
          entry(Duration.class, Times::toDuration),
          entry(java.sql.Date.class, v -> java.sql.Date.valueOf(Times.toDate(v))),
          entry(Timestamp.class, ScalarCasts::toTimestamp),
          entry(Date.class, ScalarCasts::toDate));

  private ScalarCasts() {}

  /** Null for a class that is not a scalar. */
  static @Nullable UnaryOperator<Object> to(Class<?> type) {
    return type.isEnum() ? constants(type) : CASTS.get(NaturalTypes.boxed(type));
  }

  private static UnaryOperator<Object> constants(Class<?> type) {
    Map<String, Object> constants = new HashMap<>();
    for (Object constant : type.getEnumConstants()) {
      constants.put(Scalars.toText(constant), constant);
    }
    return value -> {
      Object constant = constants.get(Scalars.toText(value));
      if (constant == null) {
        throw new Unfit("the enum has no such constant");
      }
      return constant;
    };
  }

  private static Object toCharacter(Object value) {
    String text = Scalars.toText(value);
    if (text.length() != 1) {
      throw new Unfit("it is not one character");
    }
    return text.charAt(0);
  }

  private static Object toTimestamp(Object value) {
    return value instanceof LocalDateTime
        ? Timestamp.valueOf((LocalDateTime) value)
        : Timestamp.from(Times.toInstant(value));
  }

  private static Object toDate(Object value) {
    Instant time = Times.toInstant(value);
    return new Date(Times.count(time.getEpochSecond(), time.getNano(), TimeUnit.MILLISECOND));
  }
}
