package io.lancemerge.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.ReaderSupplier;
import io.lancemerge.Source;
import io.lancemerge.TableOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the short snippets of the manual that belong to no example program. */
class ManualTest {
  private static final Schema STOCK = Demo.schema(Demo.bigint("id"), Demo.bigint("units"));

  private final BufferAllocator allocator = new RootAllocator();
  private String location;
  private LanceTable table;
  private MergeInsertBuilder upsert;

  @BeforeEach
  void createStock(@TempDir Path folder) {
    location = folder.resolve("stock.lance").toString();
    table = LanceTable.create(location, STOCK);
    table.insert().execute(rows(1, 10, 2, 20));
    upsert = table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  }

  @AfterEach
  void close() {
    table.close();
    allocator.close();
  }

  @Test
  void shardsAreMergedTogether() throws IOException {
    List<ReaderSupplier> shards = List.of(() -> openShard(0), () -> openShard(1));
    MergeResult result = upsert.execute(Source.partitioned(shards).withRowCount(2_000));

    assertThat(result.numSourceRows()).isEqualTo(2);
    assertThat(stock()).containsExactlyInAnyOrder("0\t7", "1\t7", "2\t20");
  }

  @Test
  void sourceIsFilteredAndRenamed() throws IOException {
    List<Map<String, Object>> deliveries =
        List.of(
            Map.of("article", "1", "boxes", 2, "state", "done"),
            Map.of("article", "2", "boxes", 9, "state", "cancelled"));

    Source source =
        Source.maps(deliveries)
            .filter("state <> 'cancelled'")
            .withColumn("id", "CAST(article AS BIGINT)")
            .withColumn("units", "boxes * 12");
    upsert.execute(source);

    assertThat(stock()).containsExactlyInAnyOrder("1\t24", "2\t20");
  }

  @Test
  void firstClauseThatHoldsActs() throws IOException {
    ArrowReader movements = rows(1, -10, 2, 5, 3, 30, 4, -1);

    MergeResult result =
        table
            .mergeInsert("id")
            .whenMatchedDelete("target.units + source.units = 0")
            .whenMatchedUpdate(Map.of("units", "target.units + source.units"))
            .whenNotMatchedInsertAll("source.units > 0")
            .execute(movements);

    assertThat(result.numSkippedRows()).isEqualTo(1);
    assertThat(stock()).containsExactlyInAnyOrder("2\t25", "3\t30");
  }

  @Test
  void feedResumesAfterItsMarker() throws IOException {
    for (int run = 0; run < 2; run++) {
      long next = table.lastCommitted("orders-feed").orElse(0) + 1;
      MergeResult result = upsert.idempotent("orders-feed", next).execute(() -> openBatch(next));
      assertThat(result.alreadyApplied()).isFalse();
    }

    assertThat(table.lastCommitted("orders-feed")).hasValue(2);
    assertThat(stock()).containsExactlyInAnyOrder("1\t100", "2\t200");
  }

  @Test
  void maintenanceKeepsTheRows() throws IOException {
    long fragmented = upsert.execute(rows(2, 21, 3, 30)).version();

    table.compact();
    table.optimizeIndices();
    table.cleanup(Duration.ofDays(7));

    assertThat(table.version()).isGreaterThan(fragmented);
    assertThat(stock()).containsExactlyInAnyOrder("1\t10", "2\t21", "3\t30");
  }

  @Test
  void shortJobIndexesItsKeyOnce() throws IOException {
    String uri = location;
    long before = table.version();
    for (int run = 0; run < 2; run++) {
      ArrowReader changes = rows(2, 21, 3, 30 + run);

      TableOptions options = TableOptions.builder().autoMaintenance(true).build();
      try (LanceTable table = LanceTable.open(uri, options)) {
        table.createIndex("id");
        table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(changes);
      }
    }

    assertThat(table.version()).isEqualTo(before + 3);
    assertThat(stock()).containsExactlyInAnyOrder("1\t10", "2\t21", "3\t31");
  }

  /** A local table stands in for the bucket, so that the test needs no server. */
  @Test
  void tableOpensWithStorageOptions() {
    try (LanceTable opened = open(location, "example-id", "example-secret")) {
      assertThat(opened.countRows()).isEqualTo(2);
    }
  }

  @Test
  void listenerCancelsAfterItsDeadline() {
    Instant deadline = Instant.EPOCH;

    upsert.progress(
        progress -> {
          System.out.println(progress);
          if (Instant.now().isAfter(deadline)) {
            progress.cancel();
          }
        });

    assertThatThrownBy(() -> upsert.execute(rows(3, 30))).isInstanceOf(MergeAbortedException.class);
    assertThat(table.countRows()).isEqualTo(2);
  }

  @Test
  void readerNeedsNoExport() throws IOException {
    ArrowReader reader = rows(2, 21, 3, 30);

    MergeResult result =
        table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(reader);

    assertThat(result.numUpdatedRows()).isEqualTo(1);
    assertThat(stock()).containsExactlyInAnyOrder("1\t10", "2\t21", "3\t30");
  }

  private static LanceTable open(String uri, String keyId, String secret) {
    TableOptions options =
        TableOptions.builder()
            .storageOptions(
                Map.of(
                    "aws_region", "eu-west-1",
                    "aws_access_key_id", keyId,
                    "aws_secret_access_key", secret))
            .build();
    return LanceTable.open(uri, options);
  }

  private ArrowReader openShard(int shard) {
    return rows(shard, 7);
  }

  private ArrowReader openBatch(long batch) {
    return rows(batch, 100 * batch);
  }

  private ArrowReader rows(Object... cells) {
    return Demo.reader(allocator, STOCK, cells);
  }

  private List<String> stock() throws IOException {
    StringBuilder text = new StringBuilder();
    try (ArrowReader scan = table.scan().execute(allocator)) {
      while (scan.loadNextBatch()) {
        text.append(scan.getVectorSchemaRoot().contentToTSVString());
      }
    }
    return text.toString().lines().filter(line -> !line.startsWith("id")).toList();
  }
}
