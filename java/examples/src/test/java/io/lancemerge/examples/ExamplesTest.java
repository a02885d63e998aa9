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
            "inserted=2, updated=0", "inserted=1, updated=1", "inserted=0, updated=1")
        .contains(
            "Order[id=1, customer=Ada, status=new]",
            "Order[id=2, customer=Bo, status=shipped]",
            "Order[id=3, customer=Cy, status=new]");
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
        .contains("Documents: (1, red fox, [7.0, 2.0]) (2, owl, [3.0, 1.0])\n");
  }

  @Test
  void jdbcSync() throws Throwable {
    assertThat(output(JdbcSync::main))
        .containsSubsequence(
            "inserted=4, updated=0",
            "column 'opened'",
            "inserted=0, updated=1, deleted=1, skipped=1",
            "Owners: (Ada) (Di) (the bank)\n");
  }

  @Test
  void reingest() throws Throwable {
    assertThat(output(Reingest::main))
        .containsSubsequence(
            "inserted=1, updated=1, deleted=1",
            "Chunks: (foxes, 0, They dig.) (owls, 0, They fly.) (owls, 1, They hunt.)\n");
  }

  @Test
  void slowDimension() throws Throwable {
    assertThat(output(SlowDimension::main))
        .containsSubsequence(
            "inserted=2, updated=1",
            "Periods: (1, Oslo, 2025-01-01, 2025-06-01) (1, Rome, 2025-06-01, null)"
                + " (2, Lima, 2025-01-01, null) (3, Pune, 2025-06-01, null)\n");
  }

  @Test
  void undoLoad() throws Throwable {
    assertThat(output(UndoLoad::main))
        .contains("Without Tuesday: (bolt, 30) (nut, 12)\n")
        .contains("Before Tuesday: (bolt, 30) (nut, 10)\n");
  }

  @Test
  void erasePerson() throws Throwable {
    assertThat(output(ErasePerson::main))
        .contains("Erased 2 rows", "Visits: (2, bo@example.com, /cart)\n");
  }

  @Test
  void textFiles() throws Throwable {
    assertThat(output(TextFiles::main))
        .containsSubsequence(
            "source row 2: column 'listed'",
            "source row 1: column 'price'",
            "Products: (1, bolt, long, 0.3, 2025-01-31, true) (2, nut, null, 2025-02-01, false)"
                + " (4, washer, null, 2025-03-01, null)\n");
  }
}
