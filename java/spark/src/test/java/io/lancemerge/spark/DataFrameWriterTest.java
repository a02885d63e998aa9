package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DataFrameWriterTest extends SparkFixture {
  @Test
  void eachSaveMode() {
    writer(range(0, 2, 1, "1")).save(uri());
    assertThatThrownBy(() -> writer(range(0, 1, 1, "9")).save(uri()))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining("already exists");
    writer(range(0, 1, 1, "9")).mode("ignore").save(uri());
    writer(range(2, 3, 1, "2")).mode("append").save(uri());
    assertThat(values()).isEqualTo(Map.of(0L, 1L, 1L, 1L, 2L, 2L));

    writer(range(5, 6, 1, "3")).mode("overwrite").save(uri());
    assertThat(values()).isEqualTo(Map.of(5L, 3L));
  }

  @Test
  void aFirstWriteThatFailedLeavesNoTable() {
    assertThatThrownBy(() -> writer(range(0, 2, 1, "1 / id")).save(uri()))
        .hasMessageContaining("DIVIDE_BY_ZERO");

    writer(SPARK.sql("SELECT 'other' AS kind")).save(uri());

    assertThat(text(read())).containsExactly("other");
  }

  @Test
  void anUpsertTakesTheBuildersOptions() {
    writer(range(0, 2, 1, "1")).option("mergeKeys", "id").save(uri());
    Dataset<Row> changes =
        SPARK.sql(
            "SELECT * FROM VALUES (1, 7, 2, 'x'), (1, 8, 1, 'y'), (2, 9, 1, 'z') AS v(id, v, seq, note)");

    for (int replay = 0; replay < 2; replay++) {
      writer(changes)
          .mode("append")
          .option("MERGEKEYS", "id")
          .option("latestBy", "seq")
          .option("evolveSchema", true)
          .option("commitProperties.Job", "Night")
          .option("retryTimeout", "1min")
          .option("memoryLimit", "64m")
          .option("idempotent.appId", "feed")
          .option("idempotent.version", 4)
          .save(uri());
    }

    assertThat(text(read().orderBy("id"))).containsExactly("0 1 null", "1 7 x", "2 9 z");
    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.version()).isEqualTo(3);
      assertThat(table.history().get(0).properties()).containsEntry("Job", "Night");
    }
  }

  @Test
  void theOptionMergeIsSparksSql() {
    writer(range(0, 2, 1, "10")).save(uri());

    writer(range(1, 3, 1, "4"))
        .option(
            "merge",
            "MERGE INTO totals USING db.news n ON totals.id = n.id WHEN MATCHED THEN UPDATE SET v = totals.v / n.v * 2 WHEN NOT MATCHED THEN INSERT *")
        .save(uri());

    assertThat(values()).isEqualTo(Map.of(0L, 10L, 1L, 5L, 2L, 4L));
    assertThatThrownBy(
            () ->
                writer(range(1, 3, 1, "4"))
                    .option(
                        "merge", "MERGE INTO t USING s ON t.id = s.key WHEN MATCHED THEN DELETE")
                    .save(uri()))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining("key");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "mergeKey | id | no option 'mergeKey'",
        "mergeKeys | id,,v | names with commas",
        "latestBy | v | needs the option mergeKeys",
        "evolveSchema | yes | true or false",
        "writeMode | fast | one of [AUTO",
        "retryTimeout | 30 | such as 30s",
        "versionAsOf | 1 | is for reads",
        "idempotent.appId | a | together",
        "merge | DELETE FROM t | must be a MERGE INTO",
        "merge | MERGE INTO t USING (SELECT 1 id) s ON true WHEN MATCHED THEN DELETE | only names",
      })
  void aMistakeInAnOptionIsNamed(String name, String value, String message) {
    writer(range(0, 1, 1, "1")).save(uri());

    assertThatThrownBy(
            () -> writer(range(0, 1, 1, "2")).mode("append").option(name, value).save(uri()))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining(message);

    assertThat(values()).isEqualTo(Map.of(0L, 1L));
  }

  @Test
  void mlVectorsBecomeVectors() {
    Row dense =
        RowFactory.create(1, org.apache.spark.ml.linalg.Vectors.dense(new double[] {0.1, 2, 3}));
    Row sparse =
        RowFactory.create(
            2, org.apache.spark.ml.linalg.Vectors.sparse(3, new int[] {1}, new double[] {5}));
    StructType schema =
        new StructType()
            .add("id", "int")
            .add("features", org.apache.spark.ml.linalg.SQLDataTypes.VectorType());

    writer(SPARK.createDataFrame(List.of(RowFactory.create(0, null), dense), schema)).save(uri());
    upsert().execute(SPARK.createDataFrame(List.of(sparse), schema));

    assertThat(text(read().selectExpr("string(features)")))
        .containsExactly("null", "[0.1, 2.0, 3.0]", "[0.0, 5.0, 0.0]");
    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.schema().findField("features").getType())
          .isEqualTo(new ArrowType.FixedSizeList(3));
    }
  }

  @Test
  void aVariantBecomesJson() {
    assumeFalse(IS_SPARK_3);
    Dataset<Row> rows =
        SPARK.sql(
            "SELECT 1 AS id, parse_json('{\"a\": [1, null]}') AS doc, named_struct('inner', parse_json('7')) AS s");

    writer(rows).save(uri());
    spreadOut(true);
    upsert().execute(rows.selectExpr("2 AS id", "doc", "s"));

    assertThat(text(read().select("doc", "s.inner")))
        .containsExactly("{\"a\":[1,null]} 7", "{\"a\":[1,null]} 7");
    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.schema().findField("doc").getMetadata())
          .containsEntry("ARROW:extension:name", "arrow.json");
    }
  }
}
