package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Another writer commits while Spark computes a statement's values. The table has ids 0 to 9, and v
 * = 10.
 */
class SqlRaceTest extends SparkFixture {
  private static final AtomicReference<Runnable> OTHER_WRITER = new AtomicReference<>();
  private static final AtomicInteger COMPUTED = new AtomicInteger();
  private static final String MERGE =
      "MERGE INTO $t t USING (SELECT explode(array(3L, 20L)) AS id) s ON t.id = s.id"
          + " WHEN MATCHED THEN UPDATE SET id = s.id, v = racing(t.v + 1) WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 0)";

  record Item(long id, long v) {}

  @BeforeEach
  void createTable() {
    table().insert().maxRowsPerFile(5).execute(range(0, 10, 1, "10"));
    COMPUTED.set(0);
    UDF1<Long, Long> racing =
        value -> {
          COMPUTED.incrementAndGet();
          OTHER_WRITER.getAndSet(() -> {}).run();
          return value;
        };
    SPARK.udf().register("racing", racing, DataTypes.LongType);
  }

  private void race(String statement, Consumer<LanceTable> otherWriter) {
    OTHER_WRITER.set(
        () -> {
          try (LanceTable table = LanceTable.open(uri())) {
            otherWriter.accept(table);
          }
        });
    sql(statement);
  }

  private static Consumer<LanceTable> upsertOf(long id, long v) {
    return table ->
        table
            .mergeInsert("id")
            .whenMatchedUpdateAll()
            .whenNotMatchedInsertAll()
            .execute(Source.records(Item.class, List.of(new Item(id, v))));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aMergeKeepsItsWorkAfterAChangeToOtherRowsAndACompaction(boolean spread) {
    spreadOut(spread);

    race(MERGE, upsertOf(7, 70).andThen(LanceTable::compact));

    assertThat(COMPUTED).hasValue(1);
    assertThat(values())
        .hasSize(11)
        .containsEntry(3L, 11L)
        .containsEntry(7L, 70L)
        .containsEntry(20L, 0L);
  }

  @ParameterizedTest
  @CsvSource({"3, false, 101, 0", "3, true, 101, 0", "20, false, 11, 101", "20, true, 11, 101"})
  void aMergeRunsAgainIfOneOfItsKeysWasWritten(long id, boolean spread, long three, long twenty) {
    spreadOut(spread);

    race(MERGE, upsertOf(id, 100));

    assertThat(values()).hasSize(11).containsEntry(3L, three).containsEntry(20L, twenty);
  }

  @Test
  void aMergeInsertsTheRowThatWasDeletedMeanwhile() {
    race(MERGE, table -> table.delete("id = 3").execute());

    assertThat(values()).hasSize(11).containsEntry(3L, 0L);
  }

  @Test
  void anUpdateTakesInANewRowOnlyIfItPassesThePredicate() {
    race("UPDATE $t SET v = racing(v + 1) WHERE id % 9 = 0", upsertOf(50, 5));
    assertThat(COMPUTED).hasValue(2);

    race("UPDATE $t SET v = racing(v + 1) WHERE id % 9 = 0", upsertOf(90, 5));
    assertThat(values()).containsEntry(0L, 12L).containsEntry(50L, 5L).containsEntry(90L, 6L);
  }

  @Test
  void aStatementThatReadsItsOwnTableSeesEveryChange() {
    race(
        "MERGE INTO $t t USING (SELECT sum(v) AS v FROM $t) s ON t.id = 0 WHEN MATCHED THEN UPDATE SET v = racing(s.v)",
        table -> table.delete("id = 9").execute());

    assertThat(values()).hasSize(9).containsEntry(0L, 90L);
  }
}
