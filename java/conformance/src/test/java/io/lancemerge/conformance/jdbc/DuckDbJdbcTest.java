package io.lancemerge.conformance.jdbc;

import static java.util.Arrays.asList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.Source;
import io.lancemerge.SourceException;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class DuckDbJdbcTest extends JdbcFixture {
  @Override
  String url() {
    return "jdbc:duckdb:";
  }

  @Test
  void declaredTypesWidenTheTable() {
    String narrow = "SELECT 1 AS id, 1 AS level, 1.5::DECIMAL(3, 1) AS price";
    String wide = "SELECT 2 AS id, 5000000000 AS level, 123.25::DECIMAL(5, 2) AS price";
    upsert().evolveSchema(true).execute(Source.jdbc(connection, narrow));

    upsert().widenTypes(true).execute(Source.jdbc(connection, wide));

    assertThat(table.scan().columns("level", "price").toMaps())
        .containsExactlyInAnyOrder(
            Map.of("level", 1L, "price", new BigDecimal("1.50")),
            Map.of("level", 5_000_000_000L, "price", new BigDecimal("123.25")));
  }

  @Test
  void everyTypeIsExact() {
    Instant repeatedHour = Instant.parse("2025-10-26T00:30:00.000001Z");
    LocalDateTime skippedHour = LocalDateTime.parse("2025-03-30T02:30:00.000001");
    LocalDateTime nanos = LocalDateTime.parse("1969-12-31T23:59:59.999999999");
    String uuid = "0b7e3d0a-6f6c-4f3e-9b1e-5a1f2c3d4e5f";

    assertStored(
        "true",
        true,
        "255::UTINYINT",
        255,
        "4294967295::UINTEGER",
        4294967295L,
        "18446744073709551615::UBIGINT",
        new BigDecimal("18446744073709551615"),
        "0.1::FLOAT",
        0.1f,
        "0.1::DOUBLE",
        0.1,
        "1.5::DECIMAL(38, 2)",
        new BigDecimal("1.50"),
        "'" + uuid + "'::UUID",
        uuid,
        "'{\"a\":1}'::JSON",
        "{\"a\":1}",
        "'b'::ENUM('a', 'b')",
        "b",
        "'\\x00\\xFF'::BLOB",
        new byte[] {0, -1},
        "''::BLOB",
        new byte[0],
        "DATE '1500-02-28'",
        LocalDate.of(1500, 2, 28),
        "TIME '23:59:59.999999'",
        LocalTime.parse("23:59:59.999999"),
        "TIMESTAMP '" + skippedHour + "'",
        skippedHour,
        "'" + nanos + "'::TIMESTAMP_NS",
        nanos,
        "TIMESTAMPTZ '" + repeatedHour + "'",
        repeatedHour,
        "[1, NULL]",
        asList(1L, null),
        "{'a': [0.5::DOUBLE], 't': TIMESTAMP '2025-01-31'}",
        Map.of("a", List.of(0.5), "t", LocalDateTime.parse("2025-01-31T00:00")));
  }

  @Test
  void infinityIsABadRow() {
    assertBad(
        "'infinity'::TIMESTAMPTZ", "infinity",
        "'-infinity'::TIMESTAMP", "-infinity",
        "'infinity'::DATE", "infinity");
  }

  @Test
  void aNestedTimeThatTheDriverMayHaveChangedIsRefused() {
    for (String time :
        List.of("TIMESTAMP '2025-03-30 02:30:00'", "TIMESTAMPTZ '2025-10-26 00:30:00Z'")) {
      assertThatThrownBy(() -> assertStored("[" + time + "]", null))
          .isInstanceOf(SourceException.class)
          .hasMessageContaining("user.timezone");
    }
  }
}
