package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.DuplicateKeyException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.WriteMode;
import io.lancemerge.conformance.Race;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import java.util.stream.LongStream;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Which rounds a write takes, by the sizes of its source and its table, and the files that it
 * leaves.
 */
class PlanSizeTest extends SparkFixture {
  private static final String TEXT =
      "array_join(transform(sequence(1, 8), i -> sha2(string(id * 8 + i), 256)), '')";
  private static final String WIDE = TEXT + " AS text";

  /** The work of each job that a write has started. */
  private static List<String> jobsOf(Runnable write) throws TimeoutException {
    List<String> jobs = new CopyOnWriteArrayList<>();
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onJobStart(SparkListenerJobStart job) {
            jobs.add(job.properties().getProperty("callSite.short", "").replaceFirst(".*: ", ""));
          }
        };
    SPARK.sparkContext().listenerBus().waitUntilEmpty();
    SPARK.sparkContext().addSparkListener(listener);
    write.run();
    SPARK.sparkContext().listenerBus().waitUntilEmpty();
    SPARK.sparkContext().removeSparkListener(listener);
    return jobs;
  }

  private static void assertEven(List<Long> files, long rows) {
    assertThat(files.stream().mapToLong(Long::longValue).sum()).isEqualTo(rows);
    assertThat(files).hasSizeGreaterThan(1);
    assertThat(Collections.max(files)).isLessThan(2 * Collections.min(files));
  }

  @Test
  void aSmallSourceInManyPartitionsTakesOneJobAndOneFile() throws Exception {
    table().insert().execute(range(0, 100, 50, "0"));

    assertThat(jobsOf(() -> upsert().execute(range(50, 150, 50, "1")))).containsExactly("hold");

    assertThat(fragmentRows()).containsExactly(50L, 100L);
    assertThat(context().getPersistentRDDs()).isEmpty();
  }

  @Test
  void aSmallSourceUsesTheIndexOfATableTooLargeToScan() throws Exception {
    table().insert().execute(range(0, 300_000, 1, "0"));
    try (LanceTable table = LanceTable.open(uri())) {
      table.createIndex("id");
    }
    sizes(10_000, 1 << 20);
    MergeResult[] result = new MergeResult[1];

    assertThat(jobsOf(() -> result[0] = upsert().execute(range(777, 780, 1, "1"))))
        .containsExactly("hold");

    assertThat(result[0].numUpdatedRows()).isEqualTo(3);
    assertThat(result[0].numTargetRowsScanned()).isEqualTo(3);
  }

  @Test
  void withoutAnIndexTheExecutorsSearchSuchATable() throws Exception {
    table().insert().maxRowsPerFile(100_000).execute(range(0, 300_000, 1, "0"));
    sizes(10_000, 1 << 20);

    assertThat(jobsOf(() -> upsert().execute(range(299_998, 300_002, 1, "1"))))
        .containsExactly("hold", "probe");

    assertThat(text(read().where("v = 1").select("id").orderBy("id")))
        .containsExactly("299998", "299999", "300000", "300001");
    assertThat(read().count()).isEqualTo(300_002);
  }

  @Test
  void aPlainUpsertWhoseKeysFitTheDriverIsNotShuffledAndEvensOutItsPartitions() throws Exception {
    table().insert().execute(SPARK.range(0, 1000).selectExpr("id", "'' AS text"));
    sizes(200_000, 100_000);
    Dataset<Row> skewed =
        SPARK.range(500, 4500, 1, 1).union(SPARK.range(4500, 4600, 1, 10)).selectExpr("id", WIDE);
    Race race =
        new Race(
            () -> table().insert().execute(SPARK.range(4599, 4601).selectExpr("id", "'' AS text")));

    assertThat(jobsOf(() -> upsert().progress(race).execute(skewed)))
        .contains("write")
        .doesNotContain("merge");

    List<Long> fragments = fragmentRows();
    assertEven(fragments.subList(2, fragments.size()), 4100);
    assertThat(text(read().selectExpr("count(*)", "count(DISTINCT id)", "count_if(text = '')")))
        .containsExactly("4601 4601 501");
    assertThatThrownBy(
            () ->
                upsert()
                    .execute(
                        skewed
                            .selectExpr("id + 9000 AS id", "text")
                            .union(SPARK.range(9500, 9501).selectExpr("id", WIDE))))
        .isInstanceOf(DuplicateKeyException.class);
  }

  @Test
  void otherMergesOfThatSizeShuffleOnlyTheKeysThatMatch() throws Exception {
    table().insert().execute(SPARK.range(0, 20_000).selectExpr("id", "'' AS text"));
    sizes(200_000, 100_000);

    MergeResult result =
        table()
            .mergeInsert("id")
            .whenMatchedUpdateAll("target.id % 2 = 0")
            .execute(SPARK.range(19_000, 21_000).selectExpr("id", WIDE));

    assertThat(result.numUpdatedRows()).isEqualTo(500);
    assertThat(result.numTargetRowsScanned()).isEqualTo(20_000 + 1000);
  }

  @Test
  void rowsWithNullKeysAreSpreadOverThePartitions() {
    table().insert().execute(range(0, 0, 1, "0"));
    sizes(0, 1 << 20);

    upsert().execute(SPARK.range(0, 400_000, 1, 1).selectExpr("bigint(NULL) AS id", "id AS v"));

    assertEven(fragmentRows(), 400_000);
  }

  @Test
  void theWideRowsOfANarrowSourceAreMovedByManyTasks() throws Exception {
    table().insert().execute(SPARK.range(0, 8000).selectExpr("id", "0L AS v", WIDE));
    sizes(100_000, 100_000);

    List<String> jobs =
        jobsOf(
            () ->
                table()
                    .mergeInsert("id")
                    .whenMatchedUpdateAll()
                    .writeMode(WriteMode.REWRITE_ROWS)
                    .execute(
                        range(0, 8000, 1, "id")
                            .where("id >= 2000")
                            .selectExpr("int(id) AS id", "v")));

    assertThat(jobs).endsWith("finish");
    List<Long> fragments = fragmentRows();
    assertEven(fragments.subList(1, fragments.size()), 6000);
    assertThat(text(read().selectExpr("sum(v)", "count_if(text = " + TEXT + ")")))
        .containsExactly("29997000 8000");
  }

  @ParameterizedTest
  @ValueSource(strings = {"keys", "sql"})
  void aBackfillOnTheExecutorsRewritesOnlyItsColumn(String kind) {
    table()
        .insert()
        .maxRowsPerFile(2000)
        .execute(SPARK.range(0, 8000).selectExpr("id", "0L AS v", WIDE));
    sizes(0, 10_000);

    if (kind.equals("sql")) {
      sql("UPDATE $t SET v = id * 2 WHERE id >= 100");
    } else {
      MergeResult result =
          table().mergeInsert("id").whenMatchedUpdateAll().execute(range(100, 8000, 3, "id * 2"));
      assertThat(result.numFilesWritten()).isEqualTo(4);
      assertThat(result.bytesWritten()).isLessThan(8000 * 10);
    }

    assertThat(
            text(
                read()
                    .selectExpr(
                        "count_if(v = IF(id < 100, 0, id * 2))",
                        "count_if(_rowaddr = id DIV 2000 * 4294967296 + id % 2000)")))
        .containsExactly("8000 8000");
  }

  @Test
  void anInsertJoinsItsSmallPartitionsAndKeepsTheOrder() {
    sizes(0, 40_000);
    Dataset<Row> rows =
        range(0, 100, 20, "0").union(range(100, 5000, 1, "0")).union(range(5000, 5100, 20, "0"));

    table().insert().execute(rows);

    assertThat(fragmentRows()).hasSizeLessThan(6).contains(4900L);
    assertThat(rows().stream().map(row -> (Long) row.get(0)).toList())
        .isEqualTo(LongStream.range(0, 5100).boxed().toList());
  }
}
