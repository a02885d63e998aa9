package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The system property that leaves the compression of text to Lance. */
class TextCompressionTest extends TableFixture {
  private static final String PROPERTY = "lancemerge.ownTextCompression";

  /** Enough for pages that are compressed. */
  private static final int ROWS = 5000;

  @ParameterizedTest
  @ValueSource(strings = {"true", "false"})
  void textSurvivesAnInsertAMergeAndACompaction(String own) {
    LanceTable texts = createWith(own, "texts");

    texts.insert().execute(texts(0, "old"));
    upsert(texts).execute(texts(ROWS / 2, "new"));
    List<String> merged = rows(texts.scan());
    texts.compact();

    List<String> expected =
        IntStream.range(0, ROWS + ROWS / 2)
            .mapToObj(id -> id + ":" + text(id, id < ROWS / 2 ? "old" : "new"))
            .sorted()
            .toList();
    assertThat(merged.stream().sorted().toList()).isEqualTo(expected);
    assertThat(rows(texts.scan()).stream().sorted().toList()).isEqualTo(expected);
  }

  @Test
  void thePropertyChangesTheDataFiles() throws IOException {
    byte[] own = dataFile("true", "own");

    // Lance trains on a random sample, so only our compressor gives the same bytes twice.
    assertThat(dataFile("true", "again")).isEqualTo(own);
    assertThat(dataFile("false", "lance")).isNotEqualTo(own);
  }

  @Test
  void anotherValueIsRefused() {
    assertThatThrownBy(() -> createWith("off", "texts"))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContainingAll(PROPERTY, "'off'");
  }

  private byte[] dataFile(String own, String name) throws IOException {
    createWith(own, name).insert().parallelism(1).execute(texts(0, "old"));
    List<Path> files = filesIn(Path.of(uri(name), "data"));
    assertThat(files).hasSize(1);
    return Files.readAllBytes(files.get(0));
  }

  /** The property is set only while the table is opened. */
  private LanceTable createWith(String own, String name) {
    String before = System.setProperty(PROPERTY, own);
    try {
      return create(name, new Schema(List.of(ID, NAME)));
    } finally {
      if (before == null) {
        System.clearProperty(PROPERTY);
      } else {
        System.setProperty(PROPERTY, before);
      }
    }
  }

  private List<VectorSchemaRoot> texts(int firstId, String state) {
    VectorSchemaRoot root = root(ID, NAME);
    for (int row = 0; row < ROWS; row++) {
      ((BigIntVector) root.getVector(0)).setSafe(row, firstId + row);
      ((VarCharVector) root.getVector(1))
          .setSafe(row, text(firstId + row, state).getBytes(StandardCharsets.UTF_8));
    }
    root.setRowCount(ROWS);
    return List.of(root);
  }

  private static String text(int id, String state) {
    return "the " + state + " order " + id * 7919 + " was shipped to 東京";
  }
}
