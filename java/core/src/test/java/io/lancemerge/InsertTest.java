package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class InsertTest extends TableFixture {
  private static final int ROWS = 100_000;

  @ParameterizedTest
  @EnumSource
  void keepsRowOrderAcrossParallelWriters(SourceKind kind) {
    LanceTable target = create("ordered", SCHEMA);

    InsertResult result =
        target
            .insert()
            .parallelism(4)
            .maxRowsPerFile(7000)
            .execute(kind.of(this, range(0, ROWS, id -> -id)));

    assertThat(result.numInsertedRows()).isEqualTo(ROWS);
    assertThat(result.numFilesWritten()).isGreaterThan(ROWS / 7000);
    assertInOrder(target);
  }

  @Test
  void keepsTheOrderOfOneStreamsBatches() {
    LanceTable target = create("ordered", SCHEMA);

    target.insert().parallelism(4).maxRowsPerFile(5000).execute(rangeReader(0, ROWS, id -> -id));

    assertInOrder(target);
  }

  private void assertInOrder(LanceTable target) {
    List<String> rows = rows(target.scan());
    assertThat(rows).hasSize(ROWS);
    assertThat(IntStream.range(0, ROWS).filter(i -> !rows.get(i).equals(i + ":" + -i)).findFirst())
        .as("the first row out of place")
        .isEmpty();
  }

  @ParameterizedTest
  @EnumSource
  void smallSourceMakesOneFile(SourceKind kind) {
    InsertResult result = table.insert().parallelism(8).execute(kind.of(this, 1, 11, 3, 30));

    assertThat(result.numFilesWritten()).isOne();
    assertThat(rows()).containsExactly("1:10", "2:20", "1:11", "3:30");
  }

  @Test
  void streamAboveTheMemoryLimitIsNotSpilled() {
    InsertResult result =
        table.insert().memoryLimit(MIB).execute(rangeReader(0, 500_000, id -> id));

    assertThat(result.numSourceRows()).isEqualTo(500_000);
    assertThat(result.bytesSpilled()).isZero();
  }

  @Test
  void overwriteReplacesTheRows() {
    long before = table.version();

    table.insert().overwrite().execute(() -> reader(5, 50));

    assertRows("5:50");
    assertThat(rows(table.scan().version(before))).containsExactly("1:10", "2:20");
  }
}
