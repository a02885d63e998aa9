package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.conformance.cases.Folders;
import io.lancemerge.conformance.cases.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class TextCompressionTest extends SparkFixture {
  private static final String PROPERTY = "lancemerge.ownTextCompression";

  @Test
  void tasksUseTheDriversValue() throws IOException {
    byte[] own = dataFile("true", "own");

    // Lance trains on a random sample, so only our compressor gives the same bytes twice.
    assertThat(dataFile("true", "again")).isEqualTo(own);
    assertThat(dataFile("false", "lance")).isNotEqualTo(own);
  }

  /** Tasks share this JVM, so the property is put back before they run. */
  private byte[] dataFile(String own, String name) throws IOException {
    Path path = folder.resolve(name + ".lance");
    SparkLance table;
    String before = System.setProperty(PROPERTY, own);
    try {
      table = SparkLance.table(path.toString(), Tables.NO_SYNC);
    } finally {
      if (before == null) {
        System.clearProperty(PROPERTY);
      } else {
        System.setProperty(PROPERTY, before);
      }
    }

    table
        .insert()
        .execute(
            SPARK
                .range(0, 5000, 1, 1)
                .selectExpr("concat('the order ', id * 7919, ' was shipped') AS text"));

    List<Path> files = Folders.files(path.resolve("data"));
    assertThat(files).hasSize(1);
    return Files.readAllBytes(files.get(0));
  }
}
