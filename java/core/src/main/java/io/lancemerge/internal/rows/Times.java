package io.lancemerge.internal.rows;

import static java.time.temporal.ChronoField.HOUR_OF_DAY;
import static java.time.temporal.ChronoField.OFFSET_SECONDS;

import java.sql.Time;
import java.sql.Timestamp;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.ResolverStyle;
import java.time.temporal.TemporalAccessor;
import java.util.Date;
import java.util.Locale;
import java.util.function.Function;
import org.apache.arrow.vector.types.TimeUnit;

/** Converts dates and times, and text that spells one in ISO 8601, or throws {@link Unfit}. */
final class Times {
  private static final long NANOS = 1_000_000_000;
  private static final int DATE_LENGTH = 10;

  /** A date, and perhaps a time and then an offset such as Z, +01, +0100 or +01:00. */
  private static final DateTimeFormatter TIMESTAMP =
      new DateTimeFormatterBuilder()
          .parseCaseInsensitive()
          .append(DateTimeFormatter.ISO_LOCAL_DATE)
          .optionalStart()
          .appendLiteral('T')
          .append(DateTimeFormatter.ISO_LOCAL_TIME)
          .appendPattern("[XXXXX][X]")
          .toFormatter(Locale.ROOT)
          .withResolverStyle(ResolverStyle.STRICT);

  private Times() {}

  static LocalDate toDate(Object value) {
    if (value instanceof java.sql.Date) {
      return ((java.sql.Date) value).toLocalDate();
    }
    return value instanceof LocalDate
        ? (LocalDate) value
        : parse(value, LocalDate::parse, "a date such as 2025-01-31");
  }

  static LocalTime toTime(Object value) {
    if (value instanceof Time) {
      return new Timestamp(((Time) value).getTime()).toLocalDateTime().toLocalTime();
    }
    return value instanceof LocalTime
        ? (LocalTime) value
        : parse(value, LocalTime::parse, "a time such as 09:30:00");
  }

  static Duration toDuration(Object value) {
    return value instanceof Duration
        ? (Duration) value
        : parse(value, Duration::parse, "a duration such as PT1H30M");
  }

  static Instant toInstant(Object value) {
    if (value instanceof Instant) {
      return (Instant) value;
    }
    if (value instanceof Date && !(value instanceof java.sql.Date || value instanceof Time)) {
      return ((Date) value).toInstant();
    }
    TemporalAccessor time = toTimestamp(value, "2025-01-31T09:30:00Z");
    if (!time.isSupported(OFFSET_SECONDS)) {
      throw new Unfit("it has no zone or offset");
    }
    return Instant.from(time);
  }

  static LocalDateTime toLocalDateTime(Object value) {
    if (value instanceof Timestamp) {
      return ((Timestamp) value).toLocalDateTime();
    }
    TemporalAccessor time = toTimestamp(value, "2025-01-31T09:30:00");
    if (time instanceof Instant || time.isSupported(OFFSET_SECONDS)) {
      throw new Unfit("it has a zone or offset, which would be lost");
    }
    return time.isSupported(HOUR_OF_DAY)
        ? LocalDateTime.from(time)
        : LocalDate.from(time).atStartOfDay();
  }

  /** The whole number of units in some seconds and nanoseconds. */
  static long count(long seconds, int nanos, TimeUnit unit) {
    long perSecond = perSecond(unit);
    if (nanos % (NANOS / perSecond) != 0) {
      throw new Unfit("a fraction of a second would be lost");
    }
    // The earliest values fit only if the fraction is taken from the second after them.
    long borrowed = seconds < 0 ? 1 : 0;
    long fraction = nanos / (NANOS / perSecond) - borrowed * perSecond;
    try {
      return Math.addExact(Math.multiplyExact(seconds + borrowed, perSecond), fraction);
    } catch (ArithmeticException overflow) {
      throw Unfit.outOfRange();
    }
  }

  static Duration of(long count, TimeUnit unit) {
    long perSecond = perSecond(unit);
    return Duration.ofSeconds(count / perSecond, count % perSecond * (NANOS / perSecond));
  }

  private static long perSecond(TimeUnit unit) {
    switch (unit) {
      case SECOND:
        return 1;
      case MILLISECOND:
        return 1_000;
      case MICROSECOND:
        return 1_000_000;
      default:
        return NANOS;
    }
  }

  private static TemporalAccessor toTimestamp(Object value, String example) {
    if (value instanceof OffsetDateTime
        || value instanceof ZonedDateTime
        || value instanceof LocalDateTime
        || value instanceof Instant) {
      return (TemporalAccessor) value;
    }
    return parse(value, Times::parseTimestamp, "a timestamp such as " + example);
  }

  /** Databases and pandas put a space between the date and the time. */
  private static TemporalAccessor parseTimestamp(String text) {
    return TIMESTAMP.parse(text.indexOf(' ') == DATE_LENGTH ? text.replace(' ', 'T') : text);
  }

  private static <T> T parse(Object value, Function<String, T> parser, String wanted) {
    if (!(value instanceof CharSequence)) {
      throw Unfit.otherKind();
    }
    String text = value.toString().strip();
    try {
      return parser.apply(text);
    } catch (DateTimeException | ArithmeticException e) {
      throw text.endsWith("infinity")
          ? new Unfit("no column holds an infinite time")
          : Unfit.misspelt(text, wanted);
    }
  }
}
