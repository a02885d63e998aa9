package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class LimitsTest extends TableFixture {
  private MergeResult deleteIf(String condition) {
    return table.mergeInsert("id").whenMatchedDelete(condition).execute(batches(1, 10));
  }

  static Stream<Named<String>> largeConditions() {
    return Stream.of(
        Named.of("long text", "'" + "x".repeat(500_000) + "' <> ''"),
        Named.of("long list", "source.v IN (" + "0, ".repeat(5000) + "10)"),
        Named.of("many brackets", "(".repeat(90) + "source.v = 10" + ")".repeat(90)),
        Named.of("long chain", "source.v = 0 OR ".repeat(900) + "source.v = 10"));
  }

  @ParameterizedTest
  @MethodSource("largeConditions")
  void expressionWithinTheLimitsWorks(String condition) {
    assertThat(deleteIf(condition).numDeletedRows()).isOne();
  }

  static Stream<Named<String>> excessiveConditions() {
    return Stream.of(
        Named.of("long text", "'" + "x".repeat(2_000_000) + "' <> ''"),
        Named.of("long list", "source.v IN (" + "0, ".repeat(50_000) + "10)"),
        Named.of("many brackets", "(".repeat(5000) + "source.v = 10" + ")".repeat(5000)),
        Named.of("long chain", "1 + ".repeat(9000) + "source.v = 10"),
        Named.of("many negations", "NOT ".repeat(15_000) + "TRUE"));
  }

  @ParameterizedTest
  @MethodSource("excessiveConditions")
  void expressionPastTheLimitsIsRefusedInAShortMessage(String condition) {
    assertFails(InvalidInputException.class, () -> deleteIf(condition))
        .message()
        .hasSizeLessThan(2000);
    assertFails(
        InvalidInputException.class, () -> table.scan().filter(condition).execute(allocator));
  }

  @Test
  void cancelEndsAConditionThatWouldRunForHours() {
    int[] reports = {0};
    MergeInsertBuilder merge =
        table
            .mergeInsert("id")
            .whenNotMatchedInsertAll("md5(repeat('x', 50000000 + source.v)) = ''")
            .progress(
                progress -> {
                  if (progress.phase().compareTo(Phase.DECIDE) >= 0 && ++reports[0] > 2) {
                    progress.cancel();
                  }
                });

    assertFails(MergeAbortedException.class, () -> merge.execute(rangeReader(3, 50_000, id -> 1)));
  }

  private static Field nested(int depth) {
    Field field = V;
    for (int level = 1; level < depth; level++) {
      field = new Field("s", FieldType.nullable(ArrowType.Struct.INSTANCE), List.of(field));
    }
    return field;
  }

  @Test
  void deepSchemaWithinTheLimitWorks() {
    LanceTable deep = create("deep", new Schema(List.of(ID, nested(60))));
    VectorSchemaRoot root = root(ID, nested(60));
    root.setRowCount(1);

    assertThat(upsert(deep).execute(List.of(root)).numInsertedRows()).isOne();
  }

  @ParameterizedTest
  @ValueSource(ints = {70, 100_000})
  void schemaPastTheLimitIsRefused(int depth) {
    Schema schema = new Schema(List.of(ID, nested(depth)));

    assertFails(InvalidInputException.class, () -> LanceTable.create(uri("deep"), schema));
    assertFails(
        InvalidInputException.class,
        () -> upsert().execute(Source.projectable(schema, columns -> reader())));
  }

  @Test
  void maxDeletedRowsIsInclusive() {
    MergeInsertBuilder deleteAll = table.mergeInsert("id").whenNotMatchedBySourceDelete();

    assertFails(MergeAbortedException.class, () -> deleteAll.maxDeletedRows(1).execute(List.of()))
        .hasMessageContaining("maxDeletedRows");
    assertThat(deleteAll.maxDeletedRows(2).execute(List.of()).numDeletedRows()).isEqualTo(2);
  }

  @Test
  void keysFarAboveTheMemoryLimitSpillAndFinish(@TempDir Path spill) {
    table.insert().overwrite().execute(rangeReader(0, 200_000, id -> -1));

    MergeResult result =
        upsert()
            .memoryLimit(MIB)
            .tempDirectory(spill)
            .execute(() -> rangeReader(100_000, 500_000, id -> id));

    assertThat(result.toString()).contains("inserted=300000, updated=100000");
    assertThat(result.bytesSpilled()).isPositive();
    assertThat(spill).isEmptyDirectory();
    assertThat(rows(table.scan().filter("id <> v"))).hasSize(100_000);
  }

  @Test
  void unusableTempDirectoryIsNamed() throws IOException {
    Path file = Files.createFile(folder.resolve("not-a-folder"));
    MergeInsertBuilder merge = upsert().memoryLimit(MIB).tempDirectory(file);

    assertThatThrownBy(() -> merge.execute(rangeReader(0, 300_000, id -> id)))
        .isInstanceOf(LanceMergeException.class)
        .hasMessageContaining("not-a-folder");
    assertRows("1:10", "2:20");
  }

  @Test
  void hugeLimitsMeanNoLimit() {
    upsert()
        .memoryLimit(Long.MAX_VALUE)
        .maxRowsPerFile(Integer.MAX_VALUE)
        .conflictRetries(Integer.MAX_VALUE)
        .retryTimeout(ChronoUnit.FOREVER.getDuration())
        .progress(beforeCommit(1, () -> upsert().execute(batches(3, 1))))
        .execute(batches(3, 30));
    table.cleanup(ChronoUnit.FOREVER.getDuration());

    assertRows("1:10", "2:20", "3:30");
  }
}
