package com.example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Phase;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StockTest {
  private static final Schema STOCK =
      new Schema(
          List.of(
              Field.notNullable("id", new ArrowType.Int(32, true)),
              Field.nullable("units", new ArrowType.Int(32, true))));

  private BufferAllocator allocator;
  private LanceTable table;

  @BeforeEach
  void createTable(@TempDir Path folder) {
    allocator = new RootAllocator();
    table = LanceTable.create(folder.resolve("stock.lance").toString(), STOCK);
  }

  @AfterEach
  void closeTable() {
    table.close();
    allocator.close(); // throws if a batch or reader was left open
  }

  @Test
  void deliveryAddsToTheStock() throws IOException {
    deliver(addUnits(), 1, 10);
    MergeResult result = deliver(addUnits(), 1, 5);

    assertEquals(1, result.numUpdatedRows());
    try (ArrowReader rows = table.scan().columns("units").filter("id = 1").execute(allocator)) {
      rows.loadNextBatch();
      assertEquals(15, rows.getVectorSchemaRoot().getVector("units").getObject(0));
    }
  }

  @Test
  void deliverySurvivesAConflict() {
    MergeInsertBuilder overtaken =
        addUnits()
            .progress(
                progress -> {
                  if (progress.phase() == Phase.COMMIT && table.countRows() == 0) {
                    deliver(addUnits(), 1, 10);
                  }
                });

    MergeResult result = deliver(overtaken, 1, 5);

    assertEquals(2, result.numAttempts());
    assertEquals(1, table.countRows());
  }

  private MergeInsertBuilder addUnits() {
    return table
        .mergeInsert("id")
        .whenMatchedUpdate(Map.of("units", "target.units + source.units"))
        .whenNotMatchedInsertAll();
  }

  private MergeResult deliver(MergeInsertBuilder merge, int id, int units) {
    try (VectorSchemaRoot batch = VectorSchemaRoot.create(STOCK, allocator)) {
      ((IntVector) batch.getVector("id")).setSafe(0, id);
      ((IntVector) batch.getVector("units")).setSafe(0, units);
      batch.setRowCount(1);
      return merge.execute(List.of(batch));
    }
  }
}
