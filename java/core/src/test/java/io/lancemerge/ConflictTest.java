package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Makes a call lose its commit race, by committing from its listener. */
class ConflictTest extends TableFixture {
  private static final int LARGE = 600_000;

  /** Adds to {@code v}, so it must run again when another writer changes a row that it matched. */
  private MergeInsertBuilder addLosing(int races) {
    LanceTable other = otherWriter();
    return add(table).progress(beforeCommit(races, () -> add(other).execute(batches(1, 100))));
  }

  private static MergeInsertBuilder add(LanceTable target) {
    return target
        .mergeInsert("id")
        .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
        .whenNotMatchedInsertAll();
  }

  @ParameterizedTest
  @EnumSource
  void retryEvaluatesAgainstTheWinnersRows(SourceKind kind) {
    MergeResult result = addLosing(2).execute(kind.of(this, 1, 5, 3, 30));

    assertRows("1:215", "2:20", "3:30");
    assertThat(result.numAttempts()).isEqualTo(3);
    assertThat(result.numSourceRows()).isEqualTo(2);
    assertThat(result.bytesSpilled()).isZero();
  }

  @ParameterizedTest
  @EnumSource
  void upsertUpdatesAKeyThatWasAppendedMeanwhile(SourceKind kind) {
    LanceTable other = otherWriter();

    MergeResult result =
        upsert()
            .progress(beforeCommit(1, () -> other.insert().execute(batches(9, 1))))
            .execute(kind.of(this, 8, 80, 9, 90));

    assertRows("1:10", "2:20", "8:80", "9:90");
    assertThat(result.toString()).contains("inserted=1, updated=1", "attempts=2");
  }

  @ParameterizedTest
  @EnumSource
  void insertSurvivesALostRace(SourceKind kind) {
    table
        .insert()
        .progress(beforeCommit(1, () -> upsert().execute(batches(1, 11))))
        .execute(kind.of(this, 3, 30, 4, 40));

    assertRows("1:11", "2:20", "3:30", "4:40");
  }

  @Test
  void supplierIsCalledOnceAnAttempt() {
    MergeResult result = addLosing(2).execute(() -> reader(1, 5));

    assertThat(readers).hasSize(result.numAttempts()).hasSize(3);
  }

  @Test
  void plainUpsertKeepsItsFilesAndDoesNotReadAgain() {
    MergeResult result =
        upsert()
            .spillForRetry(false)
            .progress(beforeCommit(1, () -> upsert().execute(batches(1, 99))))
            .execute(reader(1, 11));

    assertRows("1:11", "2:20");
    assertThat(result.numAttempts()).isEqualTo(2);
  }

  @Test
  void largeStreamSpillsReplaysAndLeavesNoFile(@TempDir Path spill) {
    MergeResult result =
        addLosing(1)
            .memoryLimit(8 * MIB)
            .tempDirectory(spill)
            .execute(rangeReader(1, LARGE + 1, id -> id));

    assertThat(result.numAttempts()).isEqualTo(2);
    assertThat(result.bytesSpilled()).isPositive();
    assertThat(spill).isEmptyDirectory();
    assertThat(table.countRows()).isEqualTo(LARGE);
    assertThat(rows(table.scan().filter("id <> v"))).containsExactlyInAnyOrder("1:111", "2:22");
  }

  @Test
  void streamThatWasNotKeptFailsAtOnce() {
    assertThatThrownBy(() -> addLosing(9).spillForRetry(false).execute(reader(1, 5, 3, 30)))
        .isInstanceOf(CommitConflictException.class)
        .hasMessageContainingAll("stream", "spillForRetry", "supplier");

    assertRows("1:110", "2:20");
  }

  @Test
  void retriesRunOut() {
    assertThatThrownBy(() -> addLosing(9).conflictRetries(2).execute(batches(1, 5, 3, 30)))
        .isInstanceOf(CommitConflictException.class);

    assertRows("1:310", "2:20");
    assertThat(filesIn(Path.of(uri("table"), "data"))).as("only the winners' files").hasSize(4);
  }

  @Test
  void retryTimeRunsOut() {
    MergeInsertBuilder merge =
        addLosing(1000).conflictRetries(1000).retryTimeout(Duration.ofMillis(50));

    assertThatThrownBy(() -> merge.execute(batches(1, 5)))
        .isInstanceOf(CommitConflictException.class);
  }

  @Test
  void supplierMayCommitToTheSameTableFromAnotherThread() {
    MergeResult result =
        upsert()
            .execute(
                () -> {
                  Thread writer = new Thread(() -> upsert().execute(batches(3, 1)));
                  writer.start();
                  writer.join();
                  return reader(3, 30);
                });

    assertRows("1:10", "2:20", "3:30");
    assertThat(result.numAttempts()).isEqualTo(2);
  }

  @Test
  void supplierThatChangesBetweenAttemptsGivesOnlyItsLastRows() {
    addLosing(1).execute(() -> readers.isEmpty() ? reader(1, 5, 3, 30) : reader(4, 40, 1, 7));

    assertRows("1:117", "2:20", "4:40");
  }
}
