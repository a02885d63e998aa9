package io.lancemerge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Failures that come after a scan has started. */
class ScanFailureTest extends TableFixture {
  private Path dataFile() {
    return filesIn(Path.of(uri("table"), "data")).get(0);
  }

  @Test
  void damagedDataFileIsAStorageFailureAtEveryRead() throws IOException {
    Files.write(dataFile(), new byte[(int) Files.size(dataFile())]);
    ArrowReader scan = closeLater(otherWriter().scan().execute(allocator));

    for (int read = 0; read < 2; read++) {
      assertThatThrownBy(scan::loadNextBatch)
          .isInstanceOf(IOException.class)
          .hasMessageContaining(dataFile().getFileName().toString())
          .cause()
          .isExactlyInstanceOf(StorageException.class);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"No space left on device", "{\"kind\":\"storage\"}", "é 日本 😀😀 end"})
  void filterThatFailsOnARowIsInvalidInputAndQuotesTheValue(String value) {
    LanceTable names = create("names", new Schema(List.of(NAME)));
    VectorSchemaRoot root = root(NAME);
    ((VarCharVector) root.getVector(0)).setSafe(0, value.getBytes(UTF_8));
    root.setRowCount(1);
    names.insert().execute(List.of(root));
    ArrowReader scan = closeLater(names.scan().filter("CAST(name AS INT) > 0").execute(allocator));

    assertThatThrownBy(scan::loadNextBatch)
        .isInstanceOf(IOException.class)
        .cause()
        .isExactlyInstanceOf(InvalidInputException.class)
        .hasMessageContaining(value);
  }

  @Test
  void failedCallKeepsTheEnginesCauses() throws IOException {
    Files.delete(dataFile());

    assertThatThrownBy(() -> upsert(otherWriter()).execute(batches(1, 11)))
        .isExactlyInstanceOf(StorageException.class)
        .rootCause()
        .isNotInstanceOf(LanceMergeException.class)
        .hasMessageMatching("(?si).*(no such file|not found).*");
  }

  @Test
  void closedScanMayBeClosedAgainButNotRead() throws IOException {
    ArrowReader scan = table.scan().execute(allocator);
    assertThat(scan.loadNextBatch()).isTrue();
    scan.close();
    scan.close();

    assertThatThrownBy(scan::loadNextBatch).isInstanceOf(IllegalStateException.class);
  }
}
