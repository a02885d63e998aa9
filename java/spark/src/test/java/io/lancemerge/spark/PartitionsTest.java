package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.DuplicateKeyException;
import io.lancemerge.DuplicateKeys;
import io.lancemerge.MergeResult;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A merge behaves as one, however its source is cut. */
class PartitionsTest extends SparkFixture {
  @BeforeEach
  void useTheExecutors() {
    sizes(0, 1 << 20);
  }

  @ParameterizedTest
  @CsvSource({"1, 200", "16, 200", "16, 3"})
  void theTargetsKeysAreReadOnce(int partitions, int shufflePartitions) {
    table().insert().execute(range(0, 3000, 3, "1"));
    SparkSession session = SPARK.newSession();
    session.conf().set("spark.sql.shuffle.partitions", shufflePartitions);
    session.conf().set("spark.sql.adaptive.advisoryPartitionSizeInBytes", 4000);
    session.conf().set("spark.lancemerge.driverBytes", 0);

    MergeResult result =
        upsert()
            .whenNotMatchedBySourceDelete()
            .execute(session.range(2000, 4000, 1, partitions).selectExpr("id", "2 AS v"));

    assertThat(result.numTargetRowsScanned()).isEqualTo(3000);
    assertThat(List.of(result.numDeletedRows(), result.numUpdatedRows(), result.numInsertedRows()))
        .containsExactly(2000L, 1000L, 1000L);
    assertThat(result.version()).isEqualTo(3);
    assertThat(values()).hasSize(2000).allSatisfy((id, v) -> assertThat(v).isEqualTo(2L));
  }

  @Test
  void aKeyInTwoPartitionsIsADuplicate() throws IOException {
    table().insert().execute(range(0, 10, 1, "0"));
    List<Path> before = files();

    assertThatThrownBy(
            () -> upsert().execute(range(0, 1000, 4, "1").union(range(777, 778, 1, "2"))))
        .isInstanceOf(DuplicateKeyException.class)
        .hasMessageContaining("777");
    assertThat(files()).isEqualTo(before);
  }

  @ParameterizedTest
  @CsvSource({"KEEP_FIRST, 0", "KEEP_LAST, 44998"})
  void sourceOrderHoldsAcrossPartitionsAndChunks(DuplicateKeys rule, long first) {
    table().insert().execute(range(0, 1, 1, "-1"));
    Dataset<Row> source =
        SPARK.range(0, 45_000, 1, 3).selectExpr("id % 2 AS id", "id AS v", "space(1000) AS pad");

    upsert().duplicateKeys(rule).ignoreExtraColumns(true).execute(source);

    assertThat(values()).isEqualTo(Map.of(0L, first, 1L, first + 1));
  }

  @Test
  void tasksSpillUnderTheirMemoryLimit() {
    table().insert().execute(range(0, 200_000, 2, "1"));

    MergeResult result = upsert().memoryLimit(1 << 20).execute(range(100_000, 300_000, 2, "2"));

    assertThat(result.bytesSpilled()).isPositive();
    assertThat(result.numUpdatedRows()).isEqualTo(100_000);
    assertThat(values()).hasSize(300_000).containsEntry(99_999L, 1L).containsEntry(100_000L, 2L);
  }
}
