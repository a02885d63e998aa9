package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.MergeResult;
import io.lancemerge.conformance.Race;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ConflictTest extends SparkFixture {
  private static final AtomicLong COMPUTED = new AtomicLong();

  @BeforeEach
  void createTable() {
    table().insert().execute(range(0, 2, 1, "10"));
    COMPUTED.set(0);
    spreadOut(true);
  }

  @Test
  void aLostRaceDoesNotComputeTheSourceAgain() {
    MergeResult result =
        table()
            .mergeInsert("id")
            .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
            .whenNotMatchedInsertAll()
            .progress(new Race(() -> upsert().execute(range(1, 3, 1, "100"))))
            .execute(counted(id -> id));

    assertThat(result.numAttempts()).isEqualTo(2);
    assertThat(COMPUTED).hasValue(4);
    assertThat(values()).isEqualTo(Map.of(0L, 11L, 1L, 101L, 2L, 101L, 3L, 1L));
  }

  @Test
  void lostBlocksThatComeOutTheSameStillServe() {
    MergeResult result = upsert().progress(raceAndLoseBlocks()).execute(counted(id -> id));

    assertThat(COMPUTED).hasValue(8);
    assertThat(result.numUpdatedRows()).isEqualTo(3);
    assertThat(values()).isEqualTo(Map.of(0L, 1L, 1L, 1L, 2L, 1L, 3L, 1L));
  }

  @Test
  void filesAreNotCheckedAgainstOtherRowsThanTheyHold() throws Exception {
    Dataset<Row> shifting = counted(id -> COMPUTED.get() > 4 ? id + 50 : id);

    upsert().progress(raceAndLoseBlocks()).execute(shifting);

    assertThat(values())
        .isEqualTo(Map.of(0L, 10L, 1L, 10L, 3L, 100L, 50L, 1L, 51L, 1L, 52L, 1L, 53L, 1L));
    assertThat(files())
        .filteredOn(file -> file.getParent().endsWith("data"))
        .hasSameSizeAs(fragmentRows());
  }

  /** Four rows in two partitions, with v = 1. */
  private static Dataset<Row> counted(MapFunction<Long, Long> key) {
    MapFunction<Long, Long> counts =
        id -> {
          COMPUTED.incrementAndGet();
          return key.call(id);
        };
    return SPARK.range(0, 4, 1, 2).map(counts, Encoders.LONG()).selectExpr("value id", "1L v");
  }

  /** Makes Spark forget all shuffle files and held blocks, as the loss of their executor does. */
  private Race raceAndLoseBlocks() {
    return new Race(
        () -> {
          table().insert().execute(range(3, 4, 1, "100"));
          ((MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker())
              .removeOutputsOnExecutor("driver");
          context()
              .getPersistentRDDs()
              .keySet()
              .forEach(rdd -> SparkEnv.get().blockManager().master().removeRdd(rdd, true));
        });
  }
}
