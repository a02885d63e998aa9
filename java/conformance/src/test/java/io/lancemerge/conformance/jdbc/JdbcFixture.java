package io.lancemerge.conformance.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.BadRow;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Phase;
import io.lancemerge.Source;
import io.lancemerge.SourceException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What holds for every database. The JVM is in a zone whose clocks change. */
abstract class JdbcFixture {
  record Account(long id, String ownerName, Short level) {}

  record Key(long id) {}

  private static final String ALL = "SELECT id, owner_name AS \"ownerName\", level FROM accounts";

  private final TimeZone zone = TimeZone.getDefault();

  @TempDir Path folder;
  Connection connection;
  LanceTable table;

  abstract String url();

  @BeforeEach
  void connect() throws SQLException {
    TimeZone.setDefault(TimeZone.getTimeZone("Europe/Berlin"));
    connection = DriverManager.getConnection(url());
    run("CREATE TEMPORARY TABLE accounts (id BIGINT, owner_name VARCHAR(20), level INTEGER)");
    run("INSERT INTO accounts VALUES (1, 'Adä😀', 1), (2, NULL, NULL), (3, 'O''Neil', 3)");
    table = create(Account.class);
  }

  @AfterEach
  void disconnect() throws SQLException {
    TimeZone.setDefault(zone);
    table.close();
    connection.close();
  }

  @Test
  void aSyncFollowsTheDatabaseAndSparesBadRows() throws SQLException {
    Source source = Source.jdbc(connection, ALL + " ORDER BY id");
    assertThat(upsert().explain(source)).contains("RescannableProvider");
    assertThat(upsert().dryRun(source).numInsertedRows()).isEqualTo(3);
    table.insert().execute(source);
    run("DELETE FROM accounts WHERE id = 1");
    run("UPDATE accounts SET level = 100000 WHERE id = 3");
    List<BadRow> bad = new ArrayList<>();

    upsert().whenNotMatchedBySourceDelete().onBadRow(1, bad::add).execute(source);

    assertThat(table.scan().toList(Account.class))
        .containsExactlyInAnyOrder(new Account(2, null, null), new Account(3, "O'Neil", (short) 3));
    assertThat(bad.stream().map(row -> row.sourceRow() + row.column())).containsExactly("1level");
    assertThat(connection.getAutoCommit()).isTrue();
  }

  @Test
  void parametersStayValues() {
    String query = ALL + " WHERE owner_name IN (?, ?) AND id > ?";

    upsert().execute(Source.jdbc(connection, query, "O'Neil", "x') OR ('1' = '1", 0L));

    assertThat(table.scan().toList(Key.class)).containsExactly(new Key(3));
  }

  @Test
  void aRetryRunsTheQueryAgain() {
    table.insert().execute(Source.jdbc(connection, ALL));
    Source overtaking = Source.maps(List.of(Map.of("id", 1, "level", 100)));

    MergeResult result =
        table
            .mergeInsert("id")
            .whenMatchedUpdate(Map.of("level", "target.level + source.level"))
            .progress(
                progress -> {
                  if (progress.phase() == Phase.COMMIT && table.version() == 2) {
                    upsert().execute(overtaking);
                    runUnchecked("UPDATE accounts SET level = 7 WHERE id = 1");
                  }
                })
            .execute(Source.jdbc(connection, ALL));

    assertThat(result.numAttempts()).isEqualTo(2);
    assertThat(table.scan().filter("id = 1").toList(Account.class))
        .containsExactly(new Account(1, "Adä😀", (short) 107));
  }

  @Test
  void theCallersTransactionIsSeenAndLeftOpen() throws SQLException {
    connection.setAutoCommit(false);
    run("DELETE FROM accounts WHERE id > 1");

    assertThat(upsert().execute(Source.jdbc(connection, ALL)).numSourceRows()).isEqualTo(1);

    assertThat(connection.getAutoCommit()).isFalse();
    connection.rollback();
    assertThat(upsert().execute(Source.jdbc(connection, ALL)).numSourceRows()).isEqualTo(3);
  }

  @Test
  void aFailureLeavesTheConnectionUsable() throws SQLException {
    assertThatThrownBy(() -> upsert().execute(Source.jdbc(connection, "SELECT id FROM nowhere")))
        .isInstanceOf(SourceException.class)
        .hasCauseInstanceOf(SQLException.class)
        .hasMessageContaining("nowhere");
    assertThatThrownBy(
            () -> upsert().execute(Source.jdbc(connection, "SELECT 1 AS id, 2 AS other")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("other");

    assertThat(connection.getAutoCommit()).isTrue();
    assertThat(upsert().execute(Source.jdbc(connection, ALL)).numInsertedRows()).isEqualTo(3);
  }

  @Test
  void manyRowsArriveInOrder() {
    String query =
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199)"
            + " SELECT a.i * 200 + b.i AS id FROM n a, n b ORDER BY 1";

    table.insert().execute(Source.jdbc(connection, query));

    assertThat(table.scan().toList(Key.class).stream().map(Key::id).toList())
        .hasSize(40_000)
        .isSorted()
        .doesNotHaveDuplicates();
  }

  /**
   * Each pair is an expression and the value that a new column then gives. A second row has NULL.
   */
  void assertStored(Object... pairs) {
    for (int i = 0; i < pairs.length; i += 2) {
      String query =
          "SELECT id, CASE WHEN id = 1 THEN (%s) END AS v FROM accounts WHERE id < 3 ORDER BY id";
      try (LanceTable target = create(Key.class)) {
        target
            .insert()
            .evolveSchema(true)
            .execute(Source.jdbc(connection, query.formatted(pairs[i])));
        List<Map<String, Object>> rows = target.scan().toMaps();
        assertThat(rows.get(0).get("v")).as("%s", pairs[i]).isEqualTo(pairs[i + 1]);
        assertThat(rows.get(1)).containsEntry("v", null);
      }
    }
  }

  /** Each pair is an expression that makes a bad row, and words of the reason. */
  void assertBad(String... pairs) {
    for (int i = 0; i < pairs.length; i += 2) {
      List<BadRow> bad = new ArrayList<>();
      Source source = Source.jdbc(connection, "SELECT 1 AS id, " + pairs[i] + " AS v");
      try (LanceTable target = create(Key.class)) {
        target.insert().evolveSchema(true).onBadRow(1, bad::add).execute(source);
      }
      assertThat(bad).as(pairs[i]).hasSize(1);
      assertThat(bad.get(0).reason()).contains(pairs[i + 1]);
    }
  }

  LanceTable create(Class<?> rowClass) {
    return LanceTable.create(folder.resolve(UUID.randomUUID().toString()).toString(), rowClass);
  }

  MergeInsertBuilder upsert() {
    return table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  }

  void run(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  private void runUnchecked(String sql) {
    try {
      run(sql);
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }
}
