package io.lancemerge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.ThrowingConsumer;
import org.junit.jupiter.api.io.TempDir;

class ExamplesTest {
  @TempDir Path folder;

  private String output(ThrowingConsumer<String[]> main) throws Throwable {
    PrintStream original = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, UTF_8));
    try {
      main.accept(new String[] {folder.toString()});
    } finally {
      System.setOut(original);
    }
    return printed.toString(UTF_8).replace(System.lineSeparator(), "\n");
  }

  @Test
  void quickStart() throws Throwable {
    assertThat(output(QuickStart::main))
        .containsSubsequence(
            "inserted=3, updated=0",
            "inserted=1, updated=2",
            "COMMIT: 2 ",
            "inserted=1, updated=1",
            "5 orders: (1, new) (2, paid) (3, shipped) (4, new) (5, new)\n");
  }

  @Test
  void changeFeed() throws Throwable {
    assertThat(output(ChangeFeed::main))
        .containsOnlyOnce("alreadyApplied")
        .contains("Hard deletes: (1, Ada K.) (2, Bo D.) (3, Cy)\n")
        .contains("Soft deletes: (1, Ada K.) (3, Cy)\n");
  }

  @Test
  void partitionSync() throws Throwable {
    assertThat(output(PartitionSync::main))
        .containsSubsequence(
            "inserted=1, updated=1, deleted=1, skipped=1",
            "An empty snapshot was refused",
            "Stock: (eu, bolt, 5) (eu, nut, 6) (eu, rivet, 2) (us, bolt, 9)\n");
  }

  @Test
  void counter() throws Throwable {
    assertThat(output(Counter::main)).contains("Views: (/cart, 10) (/home, 20)\n");
  }

  @Test
  void embeddingBackfill() throws Throwable {
    assertThat(output(EmbeddingBackfill::main))
        .contains("Documents: (1, red fox, [7.0,2.0]) (2, owl, [3.0,1.0])\n");
  }

  @Test
  void jdbcSync() throws Throwable {
    assertThat(output(JdbcSync::main))
        .containsSubsequence(
            "inserted=5000, updated=0",
            "inserted=0, updated=5000",
            "First accounts: (1, owner 1) (2, the bank)\n");
  }
}
