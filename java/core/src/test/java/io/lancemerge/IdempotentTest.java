package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class IdempotentTest extends TableFixture {
  @Test
  void sameOrLowerVersionIsNotAppliedAgain() {
    assertThat(table.lastCommitted("feed")).isEmpty();
    MergeResult first = upsert().idempotent("feed", 5).execute(batches(3, 30));

    MergeResult same = upsert().idempotent("feed", 5).execute(reader(3, 31));
    InsertResult lower = table.insert().idempotent("feed", 4).execute(reader(4, 40));

    assertThat(first.alreadyApplied()).isFalse();
    assertThat(same).hasToString("MergeResult{version=" + first.version() + ", alreadyApplied}");
    assertThat(lower.alreadyApplied()).isTrue();
    assertThat(readers).allSatisfy(reader -> assertThat(reader.loads).hasValue(0));
    assertThat(otherWriter().lastCommitted("feed")).hasValue(5);
    assertRows("1:10", "2:20", "3:30");
  }

  @Test
  void applicationsHaveTheirOwnMarkers() {
    table.insert().idempotent("a", Long.MAX_VALUE).execute(batches(3, 30));
    table.insert().idempotent("b.é ", 0).execute(batches(4, 40));

    assertThat(table.lastCommitted("a")).hasValue(Long.MAX_VALUE);
    assertThat(table.lastCommitted("b.é ")).hasValue(0);
    assertThat(table.countRows()).isEqualTo(4);
  }

  @Test
  void markerCommitsEvenWhenNoRowChanges() {
    long before = table.version();

    assertThat(upsert().idempotent("feed", 1).execute(List.of()).version()).isEqualTo(before + 1);
    assertThat(table.lastCommitted("feed")).hasValue(1);
  }

  @Test
  void failedCallAndDryRunLeaveNoMarker() {
    MergeInsertBuilder merge = upsert().idempotent("feed", 1);

    assertFails(DuplicateKeyException.class, () -> merge.execute(batches(3, 1, 3, 2)));
    merge.dryRun(Source.batches(batches(3, 30)));

    assertThat(table.lastCommitted("feed")).isEmpty();
  }

  @Test
  void loserOfARaceFindsTheWinnersMarker() {
    LanceTable other = otherWriter();
    Runnable winner = () -> other.insert().idempotent("feed", 1).execute(batches(3, 30));

    InsertResult loser =
        table
            .insert()
            .idempotent("feed", 1)
            .progress(beforeCommit(1, winner))
            .execute(batches(3, 30));

    assertThat(loser.alreadyApplied()).isTrue();
    assertThat(loser.numInsertedRows()).isZero();
    assertRows("1:10", "2:20", "3:30");
    assertThat(filesIn(Path.of(uri("table"), "data"))).hasSize(2);
  }

  @Test
  void markerSurvivesOverwriteAndMaintenance() {
    upsert().idempotent("feed", 3).execute(batches(3, 30));

    table.insert().overwrite().execute(batches(5, 50));
    table.insert().execute(batches(6, 60));
    table.compact();
    table.cleanup(Duration.ZERO);

    assertThat(otherWriter().lastCommitted("feed")).hasValue(3);
  }
}
