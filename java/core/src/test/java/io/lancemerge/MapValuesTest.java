package io.lancemerge;

import static org.apache.arrow.vector.types.TimeUnit.MILLISECOND;
import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Which Java values, and which text, each type of column takes. */
class MapValuesTest extends TableFixture {
  /** {@code taken} alternates between a value and what a scan then gives. */
  record Rules(ArrowType type, List<Object> taken, List<Object> refused) {}

  static Stream<Rules> rules() {
    Instant instant = Instant.parse("2025-01-31T08:30:00.120Z");
    LocalDateTime local = LocalDateTime.parse("2025-01-31T09:30");
    return Stream.of(
        new Rules(
            new ArrowType.Int(32, true),
            List.of("-12", -12, " +7 ", 7, "12.0", 12, 3.0, 3, 5L, 5, new BigDecimal("1E+3"), 1000),
            List.of(
                "", "1,000", "1.000", "1.2E+3", "0x1F", "١٢", "2147483648", 1.5, true, 1L << 31)),
        new Rules(
            new ArrowType.Int(64, true),
            List.of("9007199254740993", 9007199254740993L, 0x1p62, 1L << 62),
            List.of(0x1p63, Double.NaN, new BigDecimal("1E+999999999"), List.of(1))),
        new Rules(
            new ArrowType.Int(64, false),
            List.of("18446744073709551615", new BigInteger("18446744073709551615")),
            List.of(-1, "18446744073709551616")),
        new Rules(
            new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE),
            List.of(
                "0.1",
                0.1,
                "0.10000000000000001",
                0.1,
                "1e-5",
                1e-5,
                "-inf",
                -1 / 0.0,
                "NaN",
                Double.NaN,
                new BigDecimal("0.100000000000000000000"),
                0.1,
                7,
                7.0,
                "0",
                0.0),
            List.of("1,5", "1.5d", "1e999", "1e-999", "0.1234567890123456789", 9007199254740993L)),
        new Rules(
            new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE),
            List.of("0.1", 0.1f, 0.5, 0.5f),
            List.of(0.1, "0.123456789012", 16777217, 1e300)),
        new Rules(
            new ArrowType.Decimal(5, 2, 128),
            List.of(
                "19.9",
                new BigDecimal("19.90"),
                19.99,
                new BigDecimal("19.99"),
                0,
                new BigDecimal("0.00")),
            List.of("19.999", "1000", "$5", 0.1 + 0.2, Double.POSITIVE_INFINITY)),
        new Rules(
            ArrowType.Bool.INSTANCE, List.of("true", true, "FALSE", false), List.of("yes", "", 1)),
        new Rules(
            ArrowType.Utf8.INSTANCE,
            List.of(" 007 ", " 007 ", "", "", 'x', "x", Phase.COMMIT, "COMMIT"),
            List.of(7, "half \ud83d", "\ude00\ud83d", new byte[1], Map.of())),
        new Rules(
            new ArrowType.Date(DateUnit.DAY),
            List.of("2024-02-29", LocalDate.of(2024, 2, 29)),
            List.of(
                "2025-02-29", "01/02/2025", "2025-01-31T00:00", 20250131, local, LocalDate.MAX)),
        new Rules(
            new ArrowType.Time(MILLISECOND, 32),
            List.of("09:30", LocalTime.of(9, 30)),
            List.of("24:00:00", "9:30 PM", LocalTime.MAX)),
        new Rules(
            new ArrowType.Timestamp(MILLISECOND, "Asia/Tokyo"),
            List.of(
                "2025-01-31T08:30:00.12Z",
                instant,
                "2025-01-31 09:30:00.120+01",
                instant,
                "2025-01-31T14:00:00.120+0530",
                instant,
                "2025-01-31T14:00:00.120+05:30",
                instant,
                java.util.Date.from(instant),
                instant),
            List.of("2025-01-31T09:30:00", local, instant.plusNanos(1), 1738312200L, Instant.MAX)),
        new Rules(
            new ArrowType.Timestamp(MILLISECOND, null),
            List.of("2025-01-31 09:30:00", local, "2025-01-31", local.withHour(0).withMinute(0)),
            List.of("2025-01-31T09:30:00Z", instant, "2025-01-31T24:30:00")),
        new Rules(
            new ArrowType.Duration(MILLISECOND),
            List.of("-PT1.5S", Duration.ofMillis(-1500)),
            List.of(Duration.ofNanos(1), "90m", 90)));
  }

  @ParameterizedTest
  @MethodSource("rules")
  void aValueIsStoredExactlyOrRefused(Rules rules) {
    LanceTable target = create("typed", new Schema(List.of(Field.nullable("v", rules.type()))));
    List<Map<String, Object>> rows = new ArrayList<>();
    List<Object> expected = new ArrayList<>();
    rules.refused().forEach(value -> rows.add(Map.of("v", value)));
    for (int i = 0; i < rules.taken().size(); i += 2) {
      rows.add(Map.of("v", rules.taken().get(i)));
      expected.add(rules.taken().get(i + 1));
    }
    List<BadRow> bad = new ArrayList<>();

    target.insert().onBadRow(100, bad::add).execute(Source.maps(rows));

    assertThat(bad.stream().map(row -> rows.get((int) row.sourceRow()).get("v")).toList())
        .isEqualTo(rules.refused());
    assertThat(bad).allSatisfy(row -> assertThat(row.reason()).contains("'v'"));
    assertThat(target.scan().toMaps().stream().map(row -> row.get("v")).toList())
        .isEqualTo(expected);
  }
}
