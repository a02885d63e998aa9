package io.lancemerge.conformance.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.BadRow;
import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.math.BigDecimal;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SqliteTest extends JdbcFixture {
  @Override
  String url() {
    return "jdbc:sqlite::memory:";
  }

  @Test
  void everyTypeIsExact() {
    assertStored(
        "9223372036854775807",
        Long.MAX_VALUE,
        "0.1 + 0.2",
        0.1 + 0.2,
        "'007'",
        "007",
        "x'00ff'",
        new byte[] {0, -1});
  }

  @Test
  void eachValueCountsAndNotItsColumnsDeclaredType() throws SQLException {
    record Sale(long id, long units, boolean paid, BigDecimal price, LocalDateTime at) {}
    run("CREATE TABLE sales (id INTEGER, units INTEGER, paid BOOLEAN, price NUMERIC, at DATETIME)");
    run(
        "INSERT INTO sales VALUES (0, 1, 0, 2, '2025-03-30 02:30:00'), (1, 5000000000, 1, 19.99, NULL),"
            + " (2, 'many', 1, 1, NULL), (3, 1.5, 1, 1, NULL), (4, 1, 2, 1, NULL)");
    List<BadRow> bad = new ArrayList<>();

    try (LanceTable sales = create(Sale.class)) {
      sales.insert().onBadRow(3, bad::add).execute(Source.jdbc(connection, "SELECT * FROM sales"));

      assertThat(sales.scan().toList(Sale.class))
          .containsExactly(
              new Sale(
                  0,
                  1,
                  false,
                  new BigDecimal(2).setScale(18),
                  LocalDateTime.parse("2025-03-30T02:30")),
              new Sale(1, 5_000_000_000L, true, new BigDecimal("19.99").setScale(18), null));
    }
    assertThat(bad).extracting(BadRow::column).containsExactly("units", "units", "paid");
  }
}
