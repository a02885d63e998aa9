package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class ProgressTest extends TableFixture {
  private final List<Progress> reports = new ArrayList<>();

  private Progress last() {
    return reports.get(reports.size() - 1);
  }

  @Test
  void mergeReportsEachPhaseOnTheCallersThread() {
    Set<Thread> threads = new HashSet<>();

    upsert()
        .progress(
            progress -> {
              reports.add(progress);
              threads.add(Thread.currentThread());
            })
        .execute(batches(range(1, 2001, id -> id)));

    assertThat(threads).containsExactly(Thread.currentThread());
    assertThat(reports).extracting(Progress::phase).startsWith(Phase.READ).contains(Phase.values());
    assertThat(last()).hasToString("COMMIT: 2,000 of 2,000 rows read, 2,000 written, attempt 1");
  }

  @Test
  void streamHasATotalOnlyIfItIsHinted() {
    table.insert().progress(reports::add).execute(reader(3, 30));
    assertThat(reports.get(0).totalRows()).isEmpty();

    reports.clear();
    table.insert().progress(reports::add).execute(Source.oneShot(reader(4, 40)).withRowCount(9));
    assertThat(reports.get(0).totalRows()).hasValue(9);
  }

  @Test
  void longPhaseIsReportedWhileItRuns() {
    TestReader untilReported =
        reader(
            (root, index) -> {
              Thread.sleep(5);
              fill(root, 100 + index, 0);
              return index == 0 || last().rowsRead() == 0;
            });

    MergeResult result = upsert().progress(reports::add).execute(untilReported);

    assertThat(result.numSourceRows()).isPositive();
  }

  @Test
  void cancelAfterTheCallDoesNothing() {
    upsert().progress(reports::add).execute(batches(3, 30));

    last().cancel();

    assertRows("1:10", "2:20", "3:30");
  }
}
