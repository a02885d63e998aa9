package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.lancemerge.Commit;
import io.lancemerge.DuplicateKeyException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Statements, on the driver and on the executors. tests/spark compares many more with Delta. */
class SqlTest extends SparkFixture {
  private static final String ON = "MERGE INTO $t t USING s ON t.id = s.id ";

  @BeforeEach
  void createTable() {
    sql(
        "CREATE TABLE $t AS SELECT * FROM VALUES (1, 10, 'a'), (2, 20, 'b'), (3, NULL, 'c') AS v(id, n, s)");
    source("(2, 5, 'B'), (3, 0, 'C'), (4, 7, 'D')");
  }

  private static void source(String rows) {
    SPARK.sql("SELECT * FROM VALUES " + rows + " AS v(id, n, s)").createOrReplaceTempView("s");
  }

  private List<String> all() {
    return sql("SELECT * FROM $t ORDER BY id, n");
  }

  static Stream<org.junit.jupiter.params.provider.Arguments> statements() {
    String[][] cases = {
      {
        ON + "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        "by keys",
        "3 2 0 1",
        "1 10 a,2 5 B,3 0 C,4 7 D"
      },
      {
        ON
            + "WHEN MATCHED AND t.n > s.n THEN UPDATE SET s = lower(s.s), n = s.n WHEN MATCHED THEN DELETE WHEN NOT MATCHED BY SOURCE AND t.s = 'a' THEN DELETE",
        "by keys",
        "3 1 2 0",
        "2 5 b"
      },
      {
        ON + "WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
        "by keys",
        "1 0 0 1",
        "1 10 a,2 20 b,3 null c,4 null null"
      },
      {
        ON + "WHEN MATCHED AND s.n > 0 THEN UPDATE SET n = 100 / s.n",
        "by address",
        "1 1 0 0",
        "1 10 a,2 20 b,3 null c"
      },
      {
        ON
            + "WHEN MATCHED THEN UPDATE SET n = t.n DIV 3 + s.n WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN UPDATE SET s = initcap(t.s)",
        "by address",
        "4 3 0 1",
        "1 10 A,2 11 b,3 null c,4 7 D"
      },
      {
        "MERGE INTO $t t USING s ON t.n > s.n * 3 AND s.n > 0 WHEN MATCHED THEN DELETE",
        "by address",
        "1 0 1 0",
        "1 10 a,3 null c"
      },
      {
        "MERGE INTO $t t USING (SELECT id + 4294967294L AS id FROM s UNION ALL SELECT 1) s ON t.id = s.id WHEN MATCHED THEN DELETE",
        "by keys",
        "1 0 1 0",
        "2 20 b,3 null c"
      },
      {
        "WITH w AS (SELECT max(id) AS id FROM $t) MERGE INTO $t t USING w ON t.id = w.id WHEN MATCHED THEN DELETE",
        "by address",
        "1 0 1 0",
        "1 10 a,2 20 b"
      },
      {
        "UPDATE $t SET n = id / 2, s = s || '!' WHERE n IS NULL OR id IN (SELECT min(id) FROM s)",
        "by address",
        "2",
        "1 10 a,2 1 b!,3 1 c!"
      },
      {"DELETE FROM $t WHERE s RLIKE '[ac]'", "by address", "2", "2 20 b"},
      {"DELETE FROM $t", "by address", "3", ""},
    };
    return Stream.of(cases)
        .flatMap(
            own ->
                Stream.of(false, true)
                    .map(
                        spread ->
                            org.junit.jupiter.params.provider.Arguments.of(
                                own[0], own[1], own[2], own[3], spread)));
  }

  @ParameterizedTest
  @MethodSource("statements")
  void aStatementReturnsItsCounts(
      String statement, String plan, String counts, String rows, boolean spread) {
    spreadOut(spread);

    assertThat(sql("EXPLAIN " + statement).get(0)).contains(plan);
    assertThat(sql(statement)).containsExactly(counts);

    assertThat(String.join(",", all())).isEqualTo(rows);
    assertThat(context().getPersistentRDDs()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"s.n, false", "s.n, true", "t.n + 1, false", "t.n + 1, true"})
  void twoMatchesOfOneRowAreAnErrorWhateverTheyWouldDo(String value, boolean spread) {
    spreadOut(spread);
    source("(2, 5, 'B'), (2, 6, 'B'), (4, 7, 'D'), (4, 8, 'D')");

    assertThatThrownBy(() -> sql(ON + "WHEN MATCHED AND s.n = 5 THEN UPDATE SET n = " + value))
        .isInstanceOf(DuplicateKeyException.class)
        .hasMessageContaining("more than one source row matches");

    assertThat(sql(ON + "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"))
        .containsExactly("3 0 1 2");
  }

  @Test
  void aFailedExpressionIsSparksErrorAndChangesNothing() {
    assertThatThrownBy(() -> sql(ON + "WHEN MATCHED THEN UPDATE SET n = 1 / s.n"))
        .hasMessageContaining("DIVIDE_BY_ZERO")
        .isInstanceOf(SparkThrowable.class);
    assertThatThrownBy(() -> sql("UPDATE $t SET n = 3000000000L * id"))
        .hasMessageContaining("CAST_OVERFLOW");

    assertThat(all()).containsExactly("1 10 a", "2 20 b", "3 null c");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "UPDATE $t SET n = 1 WHERE rand() < 0.5 | not deterministic",
        "UPDATE $t SET n = max(n) | aggregate",
        "UPDATE $t SET n = 1, N = 2 | sets n twice",
        "UPDATE $t SET nothing = 1 | nothing",
        "DROP TABLE $t | DROP TABLE",
        "ALTER TABLE $t ADD COLUMN c INT | ALTER TABLE",
        "REPLACE TABLE $t AS SELECT 1 AS other | other columns",
        "CREATE TABLE $t (id INT) | already exists",
        "CREATE TABLE lance.orders (id INT) | no path or URI",
        "CREATE TABLE lance.`/no/such.lance` (id INT) PARTITIONED BY (id) | PARTITIONED BY",
        "SELECT * FROM lance.`/no/such.lance` | cannot be found",
      })
  void whatCannotRunIsRefusedByName(String statement, String name) {
    assertThatThrownBy(() -> sql(statement))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(name);
    assertThat(all()).hasSize(3);
  }

  @Test
  void insertsAndEarlierVersions() {
    sql("INSERT INTO $t (s, id) VALUES ('e', 5L)");
    assertThat(all()).endsWith("5 null e");
    sql("INSERT OVERWRITE $t SELECT * FROM s WHERE id = 4");
    assertThat(all()).containsExactly("4 7 D");
    sql("CREATE OR REPLACE TABLE $t AS SELECT * FROM s WHERE id = 2");
    assertThat(all()).containsExactly("2 5 B");
    assertThat(sql("SELECT id FROM $t TIMESTAMP AS OF '2999-01-01'")).containsExactly("2");
    sql("TRUNCATE TABLE $t");

    assertThat(all()).isEmpty();
    assertThat(sql("SELECT count(*) FROM $t VERSION AS OF 3")).containsExactly("4");
    assertThatThrownBy(() -> sql("SELECT * FROM $t VERSION AS OF 99"))
        .hasMessageContaining("version 99");
    assertThatThrownBy(() -> sql("SELECT * FROM $t TIMESTAMP AS OF '2001-01-01'"))
        .hasMessageContaining("no version from 2001");
  }

  @Test
  void aCatalogsOptionsHoldForTheStatementsThatHaveAUseForThem() {
    SparkSession other = SPARK.newSession();
    other.conf().set("spark.sql.catalog.lance.maxDeletedRows", 1);
    other.conf().set("spark.sql.catalog.keyed", LanceMergeCatalog.class.getName());
    other.conf().set("spark.sql.catalog.keyed.mergeKeys", "id");
    String table = ".`" + uri() + "`";

    other.sql("INSERT INTO lance" + table + " (id) VALUES (5)");

    assertThatThrownBy(() -> other.sql("DELETE FROM lance" + table))
        .hasMessageContaining("maxDeletedRows");
    assertThatThrownBy(() -> other.table("keyed" + table))
        .hasMessageContaining("not for a catalog");
    assertThat(all()).hasSize(4);
  }

  @Test
  void everyWriteRefreshesWhatSparkHasCached() {
    String cached = "SELECT n FROM by_name NATURAL JOIN by_path WHERE id = 1";
    sql("CACHE TABLE $t");
    sql("CACHE TABLE by_name AS SELECT * FROM $t");
    read().cache().createOrReplaceTempView("by_path");
    try {
      assertThat(sql(cached)).hasSize(1);
      sql("UPDATE $t SET n = 71");
      assertThat(sql(cached)).containsExactly("71");
      sql(ON.replace("t.id = s.id", "t.id = s.id - 1") + "WHEN MATCHED THEN UPDATE SET n = 72");
      assertThat(sql(cached)).containsExactly("72");
      writer(SPARK.sql("SELECT 1 AS id, 73 AS n")).option("mergeKeys", "id").save(uri());
      assertThat(sql(cached)).containsExactly("73");
      upsert().execute(SPARK.sql("SELECT 1 AS id, 74 AS n"));
      assertThat(sql(cached)).containsExactly("74");
      assertThat(sql("SELECT n FROM $t WHERE id = 1")).containsExactly("74");
    } finally {
      SPARK.catalog().clearCache();
    }
  }

  @Test
  void anUpsertByNameKeepsTheColumnsThatItLacks() throws Exception {
    assumeFalse(SPARK.version().compareTo("4.1") < 0, "Spark itself refuses such a Dataset");
    String name = "lance.`" + uri() + "`";
    sql("UPDATE $t SET n = 0, s = 'kept'");

    SPARK.sql("SELECT 7 AS n, 1 AS id").writeTo(name).option("mergeKeys", "id").append();
    writer(SPARK.sql("SELECT * FROM VALUES (2, 8) AS v(id, n)"))
        .option("mergeKeys", "id")
        .mode("append")
        .saveAsTable(name);
    SPARK
        .sql("SELECT 3 AS id, CAST(NULL AS INT) AS n, NULL AS s")
        .writeTo(name)
        .option("mergeKeys", "id")
        .append();

    assertThat(all()).containsExactly("1 7 kept", "2 8 kept", "3 null null");
  }

  @Test
  void aCreateThatFailedCanBeRunAgain() {
    String create =
        "CREATE TABLE lance.`" + folder.resolve("other.lance") + "` AS SELECT 1 / n AS r FROM s";

    assertThatThrownBy(() -> sql(create)).hasMessageContaining("DIVIDE_BY_ZERO");
    sql(create + " WHERE n = 5");

    assertThat(sql("SELECT * FROM lance.`" + folder.resolve("other.lance") + "`"))
        .containsExactly("0.2");
  }

  @Test
  void structsAreSetByNameAndNotNullHolds() {
    String other = "lance.`" + folder.resolve("other.lance") + "`";
    sql("CREATE TABLE " + other + " (`the id` INT NOT NULL, p STRUCT<x: INT, `y z`: INT>)");
    sql("INSERT INTO " + other + " VALUES (1, struct(1, 2)), (2, struct(3, 4))");

    sql("UPDATE " + other + " SET p = named_struct('y z', 8L, 'x', 7L) WHERE `the id` = 1");
    sql("UPDATE " + other + " SET p.`y z` = p.x * 10 WHERE `the id` = 2");

    sql(
        "MERGE INTO "
            + other
            + " t USING s ON `the id` = id WHEN MATCHED THEN UPDATE SET t.P.x = n");

    assertThat(sql("SELECT p.* FROM " + other + " ORDER BY `the id`"))
        .containsExactly("7 8", "5 30");
    assertThatThrownBy(() -> sql("UPDATE " + other + " SET `the id` = NULL"))
        .hasMessageContaining("the id");
  }

  @Test
  void aCollationCountsInSqlAndIsRefusedInKeys() {
    assumeFalse(IS_SPARK_3);
    Dataset<Row> collated = SPARK.sql("SELECT id, n, s COLLATE UTF8_LCASE AS s FROM s");
    collated.createOrReplaceTempView("collated");

    assertThatThrownBy(() -> table().mergeInsert("s").whenMatchedUpdateAll().execute(collated))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("UTF8_LCASE");
    assertThat(sql("SELECT id FROM $t WHERE s = 'A' COLLATE UTF8_LCASE")).containsExactly("1");
    assertThat(
            sql(
                "MERGE INTO $t t USING collated c ON t.s COLLATE UTF8_LCASE = c.s WHEN MATCHED THEN DELETE"))
        .containsExactly("2 0 2 0");
  }

  @Test
  void historyAndChangesNameEachStatement() {
    sql("UPDATE $t SET n = n + 1 WHERE id = 1");
    sql(ON + "WHEN MATCHED AND t.n + 1 > 0 THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *");
    sql("DELETE FROM $t WHERE id = 3");

    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.history())
          .extracting(Commit::operation)
          .startsWith("DELETE", "MERGE", "UPDATE");
      assertThat(table.changes(2, 5).toMaps())
          .extracting(row -> row.get("id") + " " + row.get("_change_type"))
          .containsExactly(
              "1 update_preimage",
              "1 update_postimage",
              "2 update_preimage",
              "2 update_postimage",
              "4 insert",
              "3 delete");
    }
  }
}
