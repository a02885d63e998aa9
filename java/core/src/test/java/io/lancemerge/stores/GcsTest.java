package io.lancemerge.stores;

import static io.lancemerge.stores.Counts.adding;
import static io.lancemerge.stores.Counts.ones;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.ChildJvm;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.TableOptions;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.Map;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowFileWriter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Tables at {@code gs:} URIs, against a mock of the service's documented precondition. */
@Tag(ChildJvm.ANY_ARROW)
@Timeout(60)
class GcsTest {
  private final MockBucket bucket = new MockBucket("gs");
  private final TableOptions options =
      TableOptions.builder().storageOptions(bucket.issue(3_600_000)).build();
  private final LanceTable table = LanceTable.create(bucket.location("t"), Counts.SCHEMA, options);

  @AfterEach
  void close() {
    table.close();
    bucket.close();
  }

  @Test
  void tableIsMergedAndMaintained() {
    adding(table).execute(ones(1, 2));
    table.createIndex("id");
    adding(table).execute(ones(2, 3));
    table.compact();
    table.purgeDeleted();
    table.cleanup(Duration.ZERO);

    assertThat(Counts.of(table)).isEqualTo(Map.of(1L, 1L, 2L, 2L, 3L, 1L));
    assertThat(bucket.names()).filteredOn(name -> name.endsWith(".manifest")).hasSize(1);
  }

  /** The rival commits after the last check, so only the precondition can stop the manifest. */
  @Test
  void manifestDoesNotReplaceOneThatOvertookIt() {
    // Under another name for the same objects, the rival does not wait for this process's lock.
    try (LanceTable rival = LanceTable.open("gs://alias/t", options)) {
      bucket.beforeManifest.set(() -> adding(rival).execute(ones(1)));

      assertThat(adding(table).execute(ones(1)).numAttempts()).isEqualTo(2);
    }

    assertThat(table.history()).hasSize(3);
    assertThat(Counts.of(table)).isEqualTo(Map.of(1L, 2L));
  }

  @Test
  void filesAndTablesAreSources() throws IOException {
    bucket.put("files/part/a.arrow", arrowFile(7));
    adding(table).execute(Source.arrowFiles(bucket.location("files")));
    adding(table).execute(Source.lance(bucket.location("t")));

    assertThat(Counts.of(table)).isEqualTo(Map.of(7L, 2L));
  }

  @Test
  void missingTableAndExistingOneAreToldApart() {
    assertThatThrownBy(() -> LanceTable.open(bucket.location("none"), options))
        .isInstanceOf(TableNotFoundException.class);
    assertThatThrownBy(() -> LanceTable.create(bucket.location("t"), Counts.SCHEMA, options))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("exists");
  }

  private static byte[] arrowFile(long id) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (RootAllocator allocator = new RootAllocator();
        VectorSchemaRoot root = VectorSchemaRoot.create(Counts.SCHEMA, allocator);
        ArrowFileWriter writer = new ArrowFileWriter(root, null, Channels.newChannel(bytes))) {
      ((BigIntVector) root.getVector("id")).setSafe(0, id);
      ((BigIntVector) root.getVector("n")).setSafe(0, 1);
      root.setRowCount(1);
      writer.writeBatch();
    }
    return bytes.toByteArray();
  }
}
