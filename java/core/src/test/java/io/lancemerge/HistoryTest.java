package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class HistoryTest extends TableFixture {
  @Test
  void commitsAreListedNewestFirstWithACopyOfTheirProperties() {
    Map<String, String> properties = new HashMap<>(Map.of("job", "7"));
    MergeInsertBuilder merge = upsert().commitProperties(properties);
    properties.clear();
    merge.execute(batches(2, 21, 3, 30));

    List<Commit> history = table.history();

    assertThat(history).extracting(Commit::version).containsExactly(3L, 2L, 1L);
    assertThat(history).extracting(Commit::operation).containsExactly("MERGE", "INSERT", "CREATE");
    assertThat(history.get(0).timestamp()).isBetween(history.get(1).timestamp(), Instant.now());
    assertThat(history.get(0).properties())
        .containsEntry("job", "7")
        .containsEntry("lance-merge.updated", "1")
        .isUnmodifiable();
    assertThat(otherWriter().history()).isEqualTo(history);
  }

  @Test
  void badOptionsAreRefusedByName() {
    Map<String, String> reserved = Map.of("lance-merge.updated", "0");

    assertFails(
            InvalidInputException.class,
            () -> upsert().commitProperties(reserved).execute(batches(3, 30)))
        .hasMessageContaining("reserved");
    assertFails(InvalidInputException.class, () -> upsert().expectVersion(0).execute(batches()))
        .hasMessageContaining("expectVersion");
    assertFails(InvalidInputException.class, () -> upsert().idempotent("feed", 1, null))
        .hasMessageContaining("state");
    assertFails(InvalidInputException.class, () -> table.restore(0));
    assertFails(InvalidInputException.class, () -> table.restore(-1));
  }

  @Test
  void theStateIsThatOfTheLastAppliedVersion() {
    assertThat(table.lastState("feed")).isEmpty();
    upsert().idempotent("feed", 1, Map.of("a", "1", "b", "1")).execute(batches(3, 30));
    upsert().idempotent("feed", 2, Map.of("a", "2")).execute(List.of());
    upsert().idempotent("feed", 2, Map.of("a", "again")).execute(batches(4, 40));
    upsert().idempotent("other", 1).execute(List.of());
    assertThat(otherWriter().lastState("feed")).isEqualTo(Map.of("a", "2"));

    upsert().idempotent("feed", 3).execute(List.of());
    assertThat(table.lastState("feed")).isEmpty();
  }

  @Test
  void anAppliedBatchIsNoConflictWithItself() {
    long seen = table.version();
    MergeInsertBuilder merge = upsert().expectVersion(seen).idempotent("feed", 1);

    assertThat(merge.execute(batches(3, 30)).alreadyApplied()).isFalse();
    assertThat(merge.execute(batches(3, 30)).alreadyApplied()).isTrue();
    assertFails(
        CommitConflictException.class,
        () -> upsert().expectVersion(seen).dryRun(Source.batches(batches(3, 30))));
  }

  @Test
  void anInsertThatExpectsAVersionLosesARace() {
    LanceTable other = otherWriter();
    InsertBuilder insert =
        table
            .insert()
            .expectVersion(table.version())
            .progress(beforeCommit(1, () -> other.insert().execute(batches(4, 40))));

    assertThatThrownBy(() -> insert.execute(batches(3, 30)))
        .isInstanceOf(CommitConflictException.class);
    assertRows("1:10", "2:20", "4:40");
  }

  @Test
  void restoresBesideMergesAndCleanupsLeaveAWholeTable() {
    LanceTable other = otherWriter();
    AtomicBoolean done = new AtomicBoolean();
    CompletableFuture<Void> rival =
        CompletableFuture.runAsync(
            () -> {
              for (long v = 0; !done.get(); v++) {
                upsert(other).execute(Source.records(Row.class, List.of(new Row(1L, v))));
                if (v % 3 == 2) {
                  other.cleanup(Duration.ZERO);
                }
              }
            });

    try {
      for (int restored = 0; restored < 20; ) {
        try {
          table.restore(Math.max(2, table.version() - 1));
          restored++;
        } catch (InvalidInputException e) {
          assertThat(e).hasMessageContaining("a cleanup has removed it");
          upsert().execute(Source.records(Row.class, List.of(new Row(2L, 20L))));
        }
      }
    } finally {
      done.set(true);
      rival.join();
    }

    assertThat(rows()).hasSize(2).contains("2:20");
  }
}
