package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;

class LanceTableTest extends TableFixture {
  @Test
  void newTableIsEmptyAndHasItsSchema() {
    Schema schema = new Schema(List.of(Field.notNullable("k é😀", ID.getType()), NAME));
    LanceTable created = create("new", schema);

    assertThat(created.countRows()).isZero();
    assertThat(created.schema().getFields()).isEqualTo(schema.getFields());
    assertThat(rows(created.scan())).isEmpty();
  }

  @Test
  void everyCallSeesOtherWritersCommits() {
    long version = otherWriter().insert().execute(batches(3, 30)).version();

    assertThat(table.version()).isEqualTo(version);
    assertThat(table.countRows()).isEqualTo(3);
    assertThat(upsert().execute(batches(3, 31)).numUpdatedRows()).isOne();
  }

  @Test
  void opensFileUrisAndOddPaths() {
    create("a b#é%20", SCHEMA).insert().execute(batches(7, 70));
    String fileUri = Path.of(uri("a b#é%20")).toUri().toString();

    assertThat(rows(closeLater(LanceTable.open(fileUri)).scan())).containsExactly("7:70");
  }

  @Test
  void scanSelectsColumnsRowsAndVersions() {
    long before = table.version();
    upsert().execute(batches(2, 21, 3, 30));

    assertThat(rows(table.scan().columns("v", "id").filter("id >= 2")))
        .containsExactlyInAnyOrder("21:2", "30:3");
    assertThat(rows(table.scan().version(before))).containsExactly("1:10", "2:20");
  }

  @Test
  void scanOutlivesItsTable() {
    ArrowReader scan = table.scan().execute(allocator);
    table.close();

    assertThat(rows(scan)).containsExactly("1:10", "2:20");
  }

  @Test
  void maintenanceKeepsTheRowsAndRemovesOldFiles() {
    for (long v = 0; v < 5; v++) {
      upsert().execute(batches(3 + v % 3, v));
    }
    table.compact();
    table.optimizeIndices();
    table.cleanup(Duration.ZERO);

    assertRows("1:10", "2:20", "3:3", "4:4", "5:2");
    assertThat(filesIn(Path.of(uri("table"), "data"))).hasSize(1);
  }

  @Test
  void createIndexCommitsOnce() {
    long before = table.version();
    table.createIndex("id");
    table.createIndex("id");

    assertThat(table.version()).isEqualTo(before + 1);
    assertThat(filesIn(Path.of(uri("table"), "_indices"))).isNotEmpty();
    assertThat(upsert().execute(batches(2, 21)).numUpdatedRows()).isOne();
    assertRows("1:10", "2:21");
  }

  @Test
  void autoMaintenanceCommitsAfterTheCall() {
    TableOptions options = TableOptions.builder().syncToDisk(false).autoMaintenance(true).build();
    LanceTable maintained = closeLater(LanceTable.open(uri("table"), options));
    long before = table.version();
    long last = before;
    for (long id = 3; id < 43; id++) {
      last = upsert(maintained).execute(batches(id, id)).version();
    }

    assertThat(last).isGreaterThan(before + 40).isEqualTo(table.version());
    assertThat(table.countRows()).isEqualTo(42);
    assertThat(rows(table.scan().version(before))).containsExactly("1:10", "2:20");
  }

  @Test
  void optionsAreAccepted() {
    TableOptions options = TableOptions.builder().syncToDisk(false).cacheBytes(0).build();
    upsert(closeLater(LanceTable.open(uri("table"), options))).execute(batches(1, 11));

    assertRows("1:11", "2:20");
  }

  @Test
  void threadsShareOneTable() {
    List<VectorSchemaRoot> one = batches(1, 1);
    Runnable add =
        () ->
            table
                .mergeInsert("id")
                .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
                .execute(one);

    IntStream.range(0, 8)
        .mapToObj(i -> CompletableFuture.runAsync(add, task -> new Thread(task).start()))
        .toList()
        .forEach(CompletableFuture::join);

    assertRows("1:18", "2:20");
  }

  @Test
  void toStringShowsNoSecret() {
    TableOptions options =
        TableOptions.builder().storageOptions(Map.of("aws_secret_access_key", "hunter2")).build();
    LanceTable opened = closeLater(LanceTable.open(uri("table"), options));

    assertThat(options.toString()).contains("aws_secret_access_key");
    assertThat(List.of(options, opened, upsert(opened), Source.parquet("s3://k:hunter2@b/x")))
        .noneMatch(object -> object.toString().contains("hunter2"));
  }
}
