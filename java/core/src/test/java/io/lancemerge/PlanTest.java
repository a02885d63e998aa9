package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class PlanTest extends TableFixture {
  /** Above the 128K rows up to which DataFusion collects any side of a join. */
  private static final int TARGET_ROWS = 200_000;

  private void growTarget() {
    table.insert().execute(batches(range(3, TARGET_ROWS, id -> id)));
  }

  private static void assertBuildsOn(String plan, String build, String probe) {
    assertThat(plan).contains("build side: " + build, "probe side: " + probe);
    Map<String, String> nodes = Map.of("source", "SourceKeysExec", "target", "TargetScanExec");
    assertThat(plan).containsSubsequence("HashJoinExec", nodes.get(build), nodes.get(probe));
  }

  @ParameterizedTest
  @EnumSource
  void largeTargetIsTheProbeSideAndTheSourceStaysUsable(SourceKind kind) {
    growTarget();
    Source source = kind.of(this, 1, 11, 2, 21);

    String plan = upsert().explain(source);

    assertThat(plan).contains(kind.provider);
    assertBuildsOn(plan, "source", "target");
    assertThat(readers).allSatisfy(reader -> assertThat(reader.loads).hasValue(0));
    assertThat(upsert().execute(source).numUpdatedRows()).isEqualTo(2);
  }

  @Test
  void hintIsShownAndKeepsASmallSourceOnTheBuildSide() {
    growTarget();
    Source source = Source.rescannable(() -> reader(1, 11));

    String plan = upsert().explain(source.withRowCount(777));

    assertThat(plan).containsPattern("statistics: .*777");
    assertBuildsOn(plan, "source", "target");
    assertThat(upsert().explain(source)).containsPattern("(?i)statistics: .*absent");
  }

  @Test
  void farLargerSourceIsTheProbeSide() {
    growTarget();
    Source exact = Source.batches(batches(range(0, 10 * TARGET_ROWS, id -> id)));
    Source hinted = Source.rescannable(() -> reader(1, 11)).withRowCount(100 * TARGET_ROWS);

    assertBuildsOn(upsert().explain(exact), "target", "source");
    assertBuildsOn(upsert().explain(hinted), "target", "source");
  }

  @Test
  void streamIsNotKeptWithoutRetries() {
    Source source = Source.oneShot(reader(1, 11));

    assertThat(upsert().spillForRetry(false).explain(source)).contains("OneShotProvider");
    assertThat(upsert().conflictRetries(0).explain(source)).contains("OneShotProvider");
    assertThat(upsert().conflictRetries(0).execute(source).numUpdatedRows()).isOne();
  }

  @ParameterizedTest
  @ValueSource(longs = {0, 1, 1_000_000_000, Long.MAX_VALUE})
  void wrongHintDoesNotChangeTheResult(long hint) {
    upsert().execute(Source.rescannable(() -> reader(2, 21, 3, 30)).withRowCount(hint));

    assertRows("1:10", "2:21", "3:30");
  }
}
