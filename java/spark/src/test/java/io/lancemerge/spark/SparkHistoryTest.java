package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.Commit;
import io.lancemerge.CommitConflictException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The options that concern a commit hold on a cluster too. */
class SparkHistoryTest extends SparkFixture {
  @Test
  void propertiesStateAndExpectedVersionReachTheCommit() {
    long seen = table().insert().execute(range(0, 10, 2, "1")).version();

    upsert()
        .expectVersion(seen)
        .commitProperties(Map.of("job", "7"))
        .idempotent("feed", 1, Map.of("offset", "20"))
        .execute(range(6, 20, 3, "2"));

    assertThatThrownBy(() -> upsert().expectVersion(seen).execute(range(0, 1, 1, "3")))
        .isInstanceOf(CommitConflictException.class);
    try (LanceTable table = LanceTable.open(uri())) {
      assertThat(table.lastState("feed")).isEqualTo(Map.of("offset", "20"));
      assertThat(table.history())
          .extracting(Commit::operation)
          .containsExactly("MERGE", "INSERT", "CREATE");
      assertThat(table.history().get(0).properties())
          .containsEntry("job", "7")
          .containsEntry("lance-merge.updated", "4")
          .containsEntry("lance-merge.inserted", "10");
    }
  }

  @Test
  void wideningANumberIsRefusedByName() {
    table().insert().execute(range(0, 2, 1, "1").selectExpr("id", "int(v) AS v"));

    assertThatThrownBy(() -> upsert().widenTypes(true).execute(range(0, 2, 1, "2")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("cannot widen 'v' on Spark");
    assertThatThrownBy(() -> table().insert().widenTypes(true).execute(range(2, 3, 1, "2")))
        .hasMessageContaining("cannot widen 'v' on Spark");
    assertThat(values()).isEqualTo(Map.of(0L, 1, 1L, 1));
  }
}
