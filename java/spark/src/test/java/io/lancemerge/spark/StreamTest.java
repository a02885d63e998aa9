package io.lancemerge.spark;

import static io.lancemerge.spark.StreamOptions.option;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.lancemerge.InvalidInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StreamTest extends SparkFixture {
  private static final String ADD =
      "MERGE INTO t USING s ON t.word = s.word WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *";
  private static final AtomicBoolean RUNNING = new AtomicBoolean();

  private Dataset<Row> words() throws IOException {
    return SPARK
        .readStream()
        .text(Files.createDirectories(folder.resolve("input")).toString())
        .selectExpr("value AS word", "1L AS n");
  }

  private DataStreamWriter<Row> checkpointed(Dataset<Row> rows) {
    return option(
        rows.writeStream(), "checkpointLocation", folder.resolve("checkpoint").toString());
  }

  /**
   * Runs one batch, runs it again as after a crash before Spark had recorded it, and runs another.
   */
  private void runWithAReplay(Callable<StreamingQuery> start) throws Exception {
    for (List<String> words : List.of(List.of("a", "b"), List.of("b", "c"))) {
      Files.deleteIfExists(folder.resolve("checkpoint/commits/0"));
      Files.deleteIfExists(folder.resolve("checkpoint/commits/.0.crc"));
      Files.write(Files.createDirectories(folder.resolve("input")).resolve(words.get(0)), words);
      StreamingQuery query = start.call();
      query.processAllAvailable();
      query.stop();
    }
  }

  @Test
  void anAppendIsNotRepeated() throws Exception {
    runWithAReplay(() -> checkpointed(words()).format("lance-merge").start(uri()));

    assertThat(text(read().select("word").orderBy("word"))).containsExactly("a", "b", "b", "c");
  }

  @Test
  void aMergeStatementIsNotRepeated() throws Exception {
    sql("CREATE TABLE $t (word STRING, n BIGINT)");

    runWithAReplay(
        () -> option(checkpointed(words()).format("lance-merge"), "merge", ADD).start(uri()));

    assertThat(values()).isEqualTo(Map.of("a", 1L, "b", 2L, "c", 1L));
  }

  @ParameterizedTest
  @ValueSource(strings = {"update", "complete"})
  void anAggregateKeepsItsStateThroughAReplay(String mode) throws Exception {
    DataStreamWriter<Row> counts =
        checkpointed(words().groupBy("word").count()).format("lance-merge").outputMode(mode);
    if (mode.equals("update")) {
      option(counts, "mergeKeys", "word");
    }

    runWithAReplay(() -> counts.start(uri()));

    assertThat(values()).isEqualTo(Map.of("a", 1L, "b", 2L, "c", 1L));
  }

  @Test
  void aBatchThatIsSkippedInForeachBatchStillFillsTheState() throws Exception {
    SparkLance table = table();
    VoidFunction2<Dataset<Row>, Long> append =
        (batch, id) -> table.insert().idempotent("words", id).execute(batch);

    runWithAReplay(() -> checkpointed(words().dropDuplicates("word")).foreachBatch(append).start());

    assertThat(values()).isEqualTo(Map.of("a", 1L, "b", 1L, "c", 1L));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aQueryStopsCleanlyInTheMiddleOfAMerge(boolean inForeachBatch) throws Exception {
    sql("CREATE TABLE $t (word STRING, n BIGINT)");
    RUNNING.set(false);
    FilterFunction<Row> waits =
        row -> {
          RUNNING.set(true);
          Thread.sleep(Long.MAX_VALUE);
          return true;
        };
    SparkMergeBuilder merge = table().mergeInsert("word").whenNotMatchedInsertAll();
    VoidFunction2<Dataset<Row>, Long> each = (batch, id) -> merge.execute(batch);
    DataStreamWriter<Row> stream = checkpointed(words().filter(waits));
    Files.write(folder.resolve("input/0"), List.of("a"));
    StreamingQuery query =
        inForeachBatch
            ? stream.foreachBatch(each).start()
            : option(stream.format("lance-merge"), "mergeKeys", "word").start(uri());
    await().untilTrue(RUNNING);

    query.stop();

    assertThat(query.exception().isDefined())
        .as("%s", query.exception().map(ExceptionUtils::getStackTrace))
        .isFalse();
    assertThat(rows()).isEmpty();
  }

  @Test
  void updatesNeedKeys() {
    assertThatThrownBy(
            () ->
                checkpointed(words().groupBy("word").count())
                    .format("lance-merge")
                    .outputMode("update")
                    .start(uri()))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("mergeKeys");
  }
}
