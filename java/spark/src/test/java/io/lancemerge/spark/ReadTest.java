package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import io.lancemerge.TableNotFoundException;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;

class ReadTest extends SparkFixture {
  private static final String ROWS =
      "SELECT * FROM VALUES (1, 'a`b', 1.5BD, DATE'2020-01-01', TIMESTAMP'2020-01-01 00:00:00Z', double('NaN'), true),"
          + " (2, 'é''x', -2.0BD, DATE'1500-03-01', TIMESTAMP'1969-12-31 23:59:59.999999Z', -0.0D, false),"
          + " (3, '', 0.0BD, DATE'2020-01-02', TIMESTAMP'2020-01-01 00:00:00.000001Z', 1.0D, true),"
          + " (NULL, NULL, NULL, NULL, NULL, NULL, NULL) AS v(`the id`, s, m, d, ts, x, b)";

  @Test
  void aFilterGivesSparksAnswerWhetherItIsPushedOrNot() {
    table().insert().execute(SPARK.sql(ROWS));
    try (LanceTable table = LanceTable.open(uri())) {
      table.createIndex("the id");
    }
    List<String> pushed =
        List.of(
            "`the id` > 1",
            "NOT `the id` IN (1, 3)",
            "NOT (`the id` <=> 2)",
            "s = 'a`b' OR s = 'é''x'",
            "s > 'z'",
            "s LIKE 'a%'",
            "s IS NULL",
            "m <= 0",
            "d < DATE'1582-10-15'",
            "ts > '2020-01-01'",
            "b",
            "NOT b OR m > 1");
    List<String> kept =
        List.of(
            "x = 0",
            "x > 100",
            "`the id` % 2 = 1",
            "upper(s) = 'A`B'",
            "NOT `the id` IN (1, NULL) OR x > 1",
            "d < DATE'+12000-01-01' OR x > 0");

    for (String filter : Stream.concat(pushed.stream(), kept.stream()).toList()) {
      Dataset<Row> found = read().where(filter);
      assertThat(text(found)).as(filter).isEqualTo(text(SPARK.sql(ROWS).where(filter)));
      assertThat(found.queryExecution().optimizedPlan().toString().contains("Filter "))
          .as(filter)
          .isEqualTo(kept.contains(filter));
    }
  }

  @Test
  void columnsALimitAndStatisticsReachThePlan() {
    table().insert().maxRowsPerFile(100).execute(range(0, 10_000, 1, "id * 2"));
    sql("DELETE FROM $t WHERE id >= 9000");

    Dataset<Row> some = read().where("id > 50").select("v").limit(3);

    assertThat(text(some)).containsExactly("102", "104", "106");
    assertThat(some.queryExecution().executedPlan().toString())
        .contains("ColumnarToRow", "PushedLimit: 3")
        .containsPattern("\\[v#\\d+L]");
    assertThat(read().count()).isEqualTo(9000);
    assertThat(read().queryExecution().optimizedPlan().stats().rowCount().get().intValue())
        .isEqualTo(9000);
    assertThat(read().rdd().getNumPartitions()).isBetween(2, 4);
  }

  @Test
  void aDatasetFollowsTheTableUnlessItHasAVersion() {
    table().insert().execute(range(0, 2, 1, "0"));
    Dataset<Row> latest = read();
    Dataset<Row> fixed = SPARK.read().format("lance-merge").option("versionAsOf", 2).load(uri());

    table().insert().execute(range(2, 5, 1, "0"));

    assertThat(List.of(latest.count(), fixed.count())).containsExactly(5L, 2L);
    assertThatThrownBy(() -> SPARK.read().format("lance-merge").load(uri() + "x"))
        .isInstanceOf(TableNotFoundException.class);
  }

  @Test
  void typesThatSparkLacksAreReadAsItsNearest() {
    Field item = Field.nullable("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE));
    Schema schema =
        new Schema(
            List.of(
                Field.nullable("u8", new ArrowType.Int(8, false)),
                Field.nullable("u64", new ArrowType.Int(64, false)),
                Field.nullable("nanos", new ArrowType.Timestamp(TimeUnit.NANOSECOND, null)),
                Field.nullable("time", new ArrowType.Time(TimeUnit.SECOND, 32)),
                Field.nullable("large", ArrowType.LargeUtf8.INSTANCE),
                new Field(
                    "vector", FieldType.nullable(new ArrowType.FixedSizeList(2)), List.of(item))));
    try (LanceTable table = LanceTable.create(uri(), schema)) {
      table
          .insert()
          .execute(
              Source.maps(
                  List.of(
                      Map.of(
                          "u8",
                          255,
                          "u64",
                          new BigInteger("18446744073709551615"),
                          "nanos",
                          "2020-01-01T00:00:00.123456789",
                          "time",
                          "12:30:00",
                          "large",
                          "a",
                          "vector",
                          List.of(1, 2)))));

      sql("UPDATE $t SET u8 = u8 - 1, vector = reverse(vector) WHERE u64 > 0");

      assertThat(
              text(
                  read()
                      .selectExpr("u8", "u64", "string(nanos)", "time", "large", "string(vector)")))
          .containsExactly(
              "254 18446744073709551615 2020-01-01 00:00:00.123456 12:30:00 a [2.0, 1.0]");
      assertThat(table.scan().toMaps().get(0).get("nanos"))
          .hasToString("2020-01-01T00:00:00.123456789");
    }
    String copy = folder.resolve("copy.lance").toString();
    writer(read().select("vector")).save(copy);
    try (LanceTable table = LanceTable.open(copy)) {
      assertThat(table.schema().findField("vector").getType())
          .isEqualTo(new ArrowType.FixedSizeList(2));
    }
  }
}
