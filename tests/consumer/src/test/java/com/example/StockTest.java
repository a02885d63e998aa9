package com.example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Phase;
import io.lancemerge.Source;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StockTest {
  record Stock(int id, int units) {}

  private LanceTable table;

  @BeforeEach
  void createTable(@TempDir Path folder) {
    table = LanceTable.create(folder.resolve("stock.lance").toString(), Stock.class);
  }

  @AfterEach
  void closeTable() {
    table.close();
  }

  @Test
  void deliveryAddsToTheStock() {
    deliver(addUnits(), 1, 10);
    MergeResult result = deliver(addUnits(), 1, 5);

    assertEquals(1, result.numUpdatedRows());
    assertEquals(List.of(new Stock(1, 15)), table.scan().toList(Stock.class));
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
    return merge.execute(Source.records(Stock.class, List.of(new Stock(id, units))));
  }
}
