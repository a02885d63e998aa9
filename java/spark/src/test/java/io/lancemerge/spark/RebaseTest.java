package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.WriteMode;
import io.lancemerge.conformance.Race;
import io.lancemerge.conformance.cases.Folders;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * What a lost race costs. The table starts with the ids 0 to 2999 in three fragments and v = 10,
 * and each merge brings the ids 2000 to 3999 with v = 1.
 */
class RebaseTest extends SparkFixture {
  /** The data files that the merge had written when the other writer came. */
  private List<Path> firstAttempt;

  /** The data files of the table and of the other writer. */
  private List<Path> others;

  @BeforeEach
  void createTable() {
    table().insert().maxRowsPerFile(1000).execute(range(0, 3000, 3, "10"));
    sizes(0, 20_000);
  }

  @Test
  void anUpsertKeepsItsFilesAfterACompaction() throws IOException {
    MergeResult result = race(upsert(), this::compact);

    assertWroteOnce(result);
    assertCounts(result, 1000, 1000, 0);
    assertThat(values())
        .hasSize(4000)
        .allSatisfy((id, v) -> assertThat(v).isEqualTo((long) id < 2000 ? 10L : 1L));
  }

  @Test
  void aMergeThatReadsValuesKeepsItsFilesAfterACompaction() throws IOException {
    MergeResult result = race(add(), this::compact);

    assertWroteOnce(result);
    assertCounts(result, 1000, 1000, 0);
    assertThat(values())
        .hasSize(4000)
        .containsEntry(1999L, 10L)
        .containsEntry(2000L, 11L)
        .containsEntry(3000L, 1L);
  }

  @Test
  void aMergeThatDeletesUnmatchedRowsKeepsItsFilesAfterACompaction() throws IOException {
    MergeResult result = race(add().whenNotMatchedBySourceDelete(), this::compact);

    assertWroteOnce(result);
    assertCounts(result, 1000, 1000, 2000);
    assertThat(values()).hasSize(2000).containsEntry(2000L, 11L).containsEntry(3000L, 1L);
  }

  @Test
  void aSyncKeepsItsFilesAfterAnAppendOutsideItsScope() throws IOException {
    MergeResult result =
        race(
            add().whenNotMatchedBySourceDelete().scope("id >= 1000 AND id < 5000"),
            () -> table().insert().execute(range(9000, 9007, 1, "5")));

    assertWroteOnce(result);
    assertCounts(result, 1000, 1000, 1000);
    assertThat(values()).hasSize(3007).containsEntry(999L, 10L).containsEntry(9006L, 5L);
  }

  @Test
  void afterAnAppendOnlyItsKeysAreScanned() throws IOException {
    MergeResult result = race(add(), () -> table().insert().execute(range(9000, 9007, 1, "5")));

    assertWroteOnce(result);
    assertThat(result.numTargetRowsScanned()).isEqualTo(3000 + 7);
    assertCounts(result, 1000, 1000, 0);
    assertThat(values()).hasSize(4007).containsEntry(2000L, 11L).containsEntry(9006L, 5L);
  }

  @Test
  void anUpsertReplacesAppendedRowsThatHaveItsKeys() throws IOException {
    MergeResult result = race(upsert(), () -> table().insert().execute(range(3995, 4002, 1, "5")));

    assertWroteOnce(result);
    assertThat(result.numTargetRowsScanned()).isEqualTo(3000 + 7);
    assertCounts(result, 1005, 995, 0);
    assertThat(values()).hasSize(4002).containsEntry(3999L, 1L).containsEntry(4000L, 5L);
  }

  @Test
  void aMergeRunsAgainIfAValueThatItReadHasChanged() throws IOException {
    MergeResult result =
        race(
            add(),
            () -> {
              upsert().execute(range(2500, 2501, 1, "100"));
              compact();
            });

    assertThat(dataFiles())
        .doesNotContainAnyElementsOf(firstAttempt)
        .hasSize(others.size() + (int) result.numFilesWritten());
    assertCounts(result, 1000, 1000, 0);
    assertThat(values()).hasSize(4000).containsEntry(2499L, 11L).containsEntry(2500L, 101L);
  }

  private SparkMergeBuilder add() {
    return table()
        .mergeInsert("id")
        .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
        .whenNotMatchedInsertAll()
        .writeMode(WriteMode.REWRITE_ROWS);
  }

  private void compact() {
    try (LanceTable table = LanceTable.open(uri())) {
      table.compact();
    }
  }

  /** Runs a merge that loses one race, to {@code otherWriter}. */
  private MergeResult race(SparkMergeBuilder merge, Runnable otherWriter) throws IOException {
    List<Path> before = dataFiles();
    Race race =
        new Race(
            () -> {
              firstAttempt = dataFilesExcept(before);
              otherWriter.run();
              others = dataFilesExcept(firstAttempt);
            });

    MergeResult result = merge.progress(race).execute(range(2000, 4000, 2, "1"));

    assertThat(result.numAttempts()).isEqualTo(2);
    assertThat(firstAttempt).isNotEmpty();
    return result;
  }

  private void assertWroteOnce(MergeResult result) throws IOException {
    assertThat(dataFilesExcept(others)).isEqualTo(firstAttempt);
    assertThat(result.numFilesWritten()).isEqualTo(firstAttempt.size());
  }

  private static void assertCounts(MergeResult result, long updated, long inserted, long deleted) {
    assertThat(List.of(result.numUpdatedRows(), result.numInsertedRows(), result.numDeletedRows()))
        .containsExactly(updated, inserted, deleted);
  }

  private List<Path> dataFiles() throws IOException {
    return Folders.files(Path.of(uri(), "data"));
  }

  private List<Path> dataFilesExcept(List<Path> known) throws IOException {
    return dataFiles().stream().filter(file -> !known.contains(file)).toList();
  }
}
