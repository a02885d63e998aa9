package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import java.io.IOException;
import java.util.BitSet;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Too slow for every build. {@code scripts/spark-large-merge} runs it. */
@EnabledIfSystemProperty(named = LargeMergeTest.ROWS_PROPERTY, matches = "\\d+")
class LargeMergeTest extends SparkFixture {
  static final String ROWS_PROPERTY = "lancemerge.test.updatedRows";

  private static final int UNTOUCHED = 1000;
  private static final int INSERTED = 2000;

  /**
   * With two partitions, each replaces a random half of every fragment. That is the most that a
   * partition can send the driver: a bit for each row of the table, which no run length shortens.
   */
  @Test
  void twoPartitionsUpdateAlmostEveryRow() throws IOException {
    int updated = Integer.getInteger(ROWS_PROPERTY);
    int total = UNTOUCHED + updated + INSERTED;
    table().insert().execute(range(0, UNTOUCHED + updated, 2, "0"));
    SparkSession session = SPARK.newSession();
    session.conf().set("spark.sql.shuffle.partitions", 2);
    session.conf().set("spark.lancemerge.driverBytes", 0);

    MergeResult result =
        upsert().execute(session.range(UNTOUCHED, total, 1, 2).selectExpr("id", "id AS v"));

    assertThat(List.of(result.numUpdatedRows(), result.numInsertedRows(), result.numDeletedRows()))
        .containsExactly((long) updated, (long) INSERTED, 0L);
    assertThat(result.numAttempts()).isEqualTo(1);
    assertThat(result.version()).isEqualTo(3);
    assertHoldsEachIdOnce(total);
  }

  private void assertHoldsEachIdOnce(int total) throws IOException {
    BitSet rightRows = new BitSet(total);
    long rows = 0;
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.open(uri());
        ArrowReader scan = table.scan().execute(allocator)) {
      while (scan.loadNextBatch()) {
        BigIntVector ids = (BigIntVector) scan.getVectorSchemaRoot().getVector("id");
        BigIntVector values = (BigIntVector) scan.getVectorSchemaRoot().getVector("v");
        rows += ids.getValueCount();
        for (int row = 0; row < ids.getValueCount(); row++) {
          long id = ids.get(row);
          if (id < total && values.get(row) == (id < UNTOUCHED ? 0 : id)) {
            rightRows.set((int) id);
          }
        }
      }
    }
    assertThat(rows).isEqualTo(total);
    assertThat(rightRows.cardinality()).as("ids with the right value").isEqualTo(total);
  }
}
