package io.lancemerge.spark.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.spark.SparkFixture;
import io.lancemerge.spark.SparkLance;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.junit.jupiter.api.Test;

class SparkExamplesTest extends SparkFixture {
  @Test
  void loadAndUpsert() {
    MergeResult result =
        SparkExamples.loadAndUpsert(
            uri(),
            SPARK.sql("SELECT * FROM VALUES (1, 'new'), (2, 'new') AS t(id, state)"),
            SPARK.sql("SELECT * FROM VALUES (2, 'paid'), (3, 'new') AS t(id, state)"));

    assertThat(result.numUpdatedRows()).isEqualTo(1);
    assertThat(values()).isEqualTo(Map.of(1, "new", 2, "paid", 3, "new"));
  }

  @Test
  void aBatchThatIsReplayedAfterARestartCountsOnce() throws Exception {
    SparkLance.table(uri()).insert().execute(SPARK.sql("SELECT 'home' page, 10L count"));
    Path input = Files.createDirectory(folder.resolve("views"));
    Path checkpoint = folder.resolve("checkpoint");

    Files.write(input.resolve("0.txt"), List.of("home", "home", "help"));
    assertThat(runBatches(input, checkpoint)).containsExactly(0L);

    // What a crash leaves if it comes after the merge and before Spark records the batch.
    Files.delete(checkpoint.resolve("commits/0"));
    Files.deleteIfExists(checkpoint.resolve("commits/.0.crc"));
    Files.write(input.resolve("1.txt"), List.of("help", "cart"));
    assertThat(runBatches(input, checkpoint)).containsExactly(0L, 1L);

    assertThat(values()).isEqualTo(Map.of("home", 12L, "help", 2L, "cart", 1L));
    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.lastCommitted("page-views")).hasValue(1);
      assertThat(table.version()).isEqualTo(4);
    }
  }

  private List<Long> runBatches(Path input, Path checkpoint) throws Exception {
    Dataset<Row> views = SPARK.readStream().text(input.toString()).toDF("page");
    StreamingQuery query = SparkExamples.countViews(views, uri(), checkpoint.toString());
    query.processAllAvailable();
    query.stop();
    return Arrays.stream(query.recentProgress())
        .filter(progress -> progress.durationMs().containsKey("addBatch"))
        .map(progress -> progress.batchId())
        .toList();
  }
}
