package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.math.BigDecimal;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Values that are bound to {@code $name}s. */
class ParametersTest extends TableFixture {
  static Stream<Arguments> values() {
    ArrowType micros = new ArrowType.Timestamp(TimeUnit.MICROSECOND, "Europe/Paris");
    Instant late = Instant.parse("9999-12-31T23:59:59.999999Z");
    return Stream.of(
        arguments(ArrowType.Utf8.INSTANCE, "x' OR TRUE --$other", "x"),
        arguments(ArrowType.Utf8.INSTANCE, DayOfWeek.MONDAY, DayOfWeek.FRIDAY),
        arguments(ArrowType.Utf8.INSTANCE, new UUID(1, 2), new UUID(1, 3)),
        arguments(new ArrowType.FixedSizeBinary(16), new UUID(1, 2), new UUID(1, 3)),
        arguments(ArrowType.Binary.INSTANCE, new byte[] {0, -1}, new byte[0]),
        arguments(ArrowType.Bool.INSTANCE, true, false),
        arguments(new ArrowType.Int(16, true), (short) -7, 8),
        arguments(new ArrowType.Int(64, true), Long.MIN_VALUE, Long.MIN_VALUE + 1),
        arguments(new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE), 0.1f, Float.NaN),
        arguments(
            new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE),
            Double.NEGATIVE_INFINITY,
            1e-300),
        arguments(
            new ArrowType.Decimal(38, 2, 128),
            new BigDecimal("123456789012345678901234567890.01"),
            new BigDecimal("1E+3")),
        arguments(new ArrowType.Date(DateUnit.DAY), LocalDate.of(1, 1, 1), LocalDate.EPOCH),
        arguments(new ArrowType.Time(TimeUnit.NANOSECOND, 64), LocalTime.MAX, LocalTime.NOON),
        arguments(micros, late, Instant.EPOCH.atOffset(ZoneOffset.ofHours(2))),
        arguments(
            new ArrowType.Timestamp(TimeUnit.NANOSECOND, null),
            LocalDateTime.of(2020, 1, 1, 0, 0, 0, 1),
            LocalDateTime.of(2020, 1, 1, 0, 0)),
        arguments(
            new ArrowType.Duration(TimeUnit.MILLISECOND),
            Duration.ofMillis(-1500),
            Duration.ofDays(9)));
  }

  @ParameterizedTest
  @MethodSource("values")
  void aValueIsStoredAndFoundAsASourceWouldGiveIt(ArrowType type, Object value, Object other) {
    LanceTable typed = create("typed", new Schema(List.of(ID, Field.nullable("x", type))));
    List<Map<String, Object>> given =
        List.of(Map.of("id", 1, "x", value), Map.of("id", 2, "x", other), Map.of("id", 3));
    typed.insert().execute(Source.maps(given));

    typed.update(Map.of("x", "$x"), "x IS NULL").parameter("x", value).execute();

    ScanBuilder ids = typed.scan().columns("id").parameter("x", value);
    assertThat(rows(ids.filter("x = $x"))).containsExactlyInAnyOrder("1", "3");
    ids.filter("x IN ($all)");
    assertThat(rows(ids.parameter("all", List.of(other)))).containsExactly("2");
    assertThat(rows(ids.parameter("all", new Object[] {other, null, value}))).hasSize(3);
  }

  @Test
  void collectionsFollowTheRulesOfIn() {
    assertThat(idsWhere("id IN ($x)", Set.of())).isEmpty();
    assertThat(idsWhere("id NOT IN ($x)", Set.of())).hasSize(2);
    assertThat(idsWhere("id NOT IN ($x)", Arrays.asList(1, null))).isEmpty();
    assertThat(idsWhere("id IN (1, $x)", new long[] {2, 3})).hasSize(2);
    assertThat(idsWhere("id IN ($x)", List.of(1, 2.5))).containsExactly("1");
    assertThat(idsWhere("id IN ($x)", LongStream.range(2, 30_000).toArray())).containsExactly("2");
    assertThat(idsWhere("id = $x OR $x IS NOT NULL", null)).isEmpty();
  }

  @Test
  void aSourceAndItsMergeEachHaveTheirOwn() {
    Source source =
        Source.batches(batches(1, 1, 2, 2, 3, 3))
            .filter("id <> $n")
            .withColumn("v", "v * $n")
            .parameter("n", 2);

    table
        .merge(
            "MERGE INTO t USING s ON t.id = s.id * $n WHEN MATCHED THEN UPDATE SET v = s.v + $n"
                + " WHEN NOT MATCHED THEN INSERT *")
        .parameter("n", 1)
        .execute(source);

    assertRows("1:3", "2:20", "3:6");
  }

  @Test
  void whatHasNoValueInSqlIsRefusedByName() {
    for (Object value : List.of(new Object(), List.of(1, "a"), new BigDecimal("1E+999999999"))) {
      assertThatThrownBy(() -> table.delete("id = $x").parameter("x", value))
          .isInstanceOf(InvalidInputException.class)
          .hasMessageContaining("$x");
    }
    assertThatThrownBy(() -> table.delete("id = $y").parameter("x", 1).execute())
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("$y has no value");
    assertThatThrownBy(() -> table.delete("id = ?").execute()).hasMessageContaining("$name");
    assertRows("1:10", "2:20");
  }

  private List<String> idsWhere(String filter, Object value) {
    return rows(table.scan().columns("id").filter(filter).parameter("x", value));
  }
}
