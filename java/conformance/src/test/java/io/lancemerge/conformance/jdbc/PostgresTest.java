package io.lancemerge.conformance.jdbc;

import static java.util.Arrays.asList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import io.lancemerge.SourceException;
import java.math.BigDecimal;
import java.sql.SQLException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;

/** Run under scripts/with-postgres. */
@EnabledIfEnvironmentVariable(named = PostgresTest.URL, matches = ".+")
class PostgresTest extends JdbcFixture {
  static final String URL = "LANCE_MERGE_POSTGRES_URL";

  private static final String ID = "0b7e3d0a-6f6c-4f3e-9b1e-5a1f2c3d4e5f";

  @Override
  String url() {
    return System.getenv(URL);
  }

  @Test
  void everyTypeIsExact() throws SQLException {
    run("CREATE TYPE pg_temp.mood AS ENUM ('sad', 'fine')");
    Instant repeatedHour = Instant.parse("2025-10-26T00:30:00.000001Z");
    LocalDateTime skippedHour = LocalDateTime.parse("2025-03-30T02:30:00.000001");

    assertStored(
        "true",
        true,
        "(-32768)::int2",
        -32768,
        "9223372036854775807",
        Long.MAX_VALUE,
        "0.1::float4",
        0.1f,
        "'-Infinity'::float8",
        Double.NEGATIVE_INFINITY,
        "1.000000000000000001",
        new BigDecimal("1.000000000000000001"),
        "'" + ID + "'::uuid",
        ID,
        "'{\"a\": [1]}'::jsonb",
        "{\"a\": [1]}",
        "'fine'::pg_temp.mood",
        "fine",
        "'\\x00ff'::bytea",
        new byte[] {0, -1},
        "B'101'",
        "101",
        "'10.0.0.0/8'::cidr",
        "10.0.0.0/8",
        "'1 mon 00:00:00.000001'::interval",
        "1 mon 00:00:00.000001",
        "'1500-02-28'::date",
        LocalDate.of(1500, 2, 28),
        "'0044-03-15 BC'::date",
        LocalDate.of(-43, 3, 15),
        "'23:59:59.999999'::time",
        LocalTime.parse("23:59:59.999999"),
        "'" + skippedHour + "'::timestamp",
        skippedHour,
        "'" + repeatedHour + "'::timestamptz",
        repeatedHour,
        "'9999-12-31 00:00Z'::timestamptz",
        Instant.parse("9999-12-31T00:00:00Z"),
        "'{1,NULL}'::int[]",
        asList(1L, null),
        "'{{1},{2}}'::int[]",
        List.of(List.of(1L), List.of(2L)),
        "ARRAY['a,\"b', NULL, 'NULL']",
        asList("a,\"b", null, "NULL"),
        "ARRAY['sad'::pg_temp.mood]",
        List.of("sad"),
        "ARRAY['" + ID + "'::uuid]",
        List.of(ID),
        "ARRAY['" + skippedHour + "'::timestamp]",
        List.of(skippedHour),
        "ARRAY['" + repeatedHour + "'::timestamptz]",
        List.of(repeatedHour));
  }

  @Test
  void whatNoColumnHoldsIsABadRow() {
    assertBad(
        "'infinity'::timestamptz", "infinity",
        "'-infinity'::timestamp", "-infinity",
        "'infinity'::date", "infinity",
        "'24:00'::time", "24:00",
        "'NaN'::numeric", "NaN",
        "'Infinity'::numeric", "Infinity",
        "1::numeric / 3", "digits would be lost");
  }

  @Test
  void theTableGivesItsTypes() {
    record Typed(long id, UUID uuid, Map<String, Object> body, String exact, double ratio) {}
    String query =
        "SELECT 1 AS id, ?::uuid AS uuid, '{\"a\": [1]}'::jsonb AS body, 1::numeric / 3 AS exact,"
            + " 0.1 AS ratio, 1.5::numeric(50, 2) AS wide, 1.5::numeric(4, 1) AS narrow"
            + " WHERE now() > ?";

    try (LanceTable typed = create(Typed.class)) {
      typed.insert().evolveSchema(true).execute(Source.jdbc(connection, query, ID, Instant.EPOCH));

      assertThat(typed.scan().toList(Typed.class))
          .containsExactly(
              new Typed(
                  1, UUID.fromString(ID), Map.of("a", List.of(1)), "0." + "3".repeat(20), 0.1));
      assertThat(typed.schema().toString()).contains("Decimal(50, 2, 256)", "Decimal(4, 1, 128)");
    }
  }

  /**
   * Without a cursor the driver would fetch the last row, which fails, before it gave the first.
   */
  @Test
  void rowsComeThroughACursor() throws SQLException {
    String query =
        "SELECT 1 / (n - 2000000) AS id, %s AS level FROM generate_series(1, 2000000) AS n";

    assertThatThrownBy(
            () -> table.insert().execute(Source.jdbc(connection, query.formatted(99999))))
        .isInstanceOf(InvalidInputException.class);
    assertThatThrownBy(
            () ->
                table
                    .insert()
                    .execute(
                        Source.jdbc(connection, query.replace("2000000", "50000").formatted(1))))
        .isInstanceOf(SourceException.class)
        .hasMessageContaining("division by zero");

    assertThat(table.countRows()).isZero();
    assertThat(connection.getAutoCommit()).isTrue();
    run("SELECT 1");
  }

  @Test
  void aQueryGivesTheSameTextHoweverOftenItRuns() {
    Source source =
        Source.jdbc(
            connection, "SELECT 1 AS id, '10:00+02'::timetz AS owner_name, point(1, 2) AS at");

    for (int run = 0; run < 8; run++) {
      upsert().evolveSchema(true).execute(source);

      assertThat(table.scan().toMaps().get(0))
          .containsEntry("ownerName", "10:00:00+02")
          .containsEntry("at", "(1,2)");
    }
  }

  @Test
  void twoColumnsOfOneNameAreRefused() {
    assertThatThrownBy(() -> upsert().execute(Source.jdbc(connection, "SELECT 1 AS id, 2 AS id")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("'id' twice");
  }
}
