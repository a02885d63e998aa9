package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** Finds a bad load in the history, and undoes it with or without what came after it. */
public final class UndoLoad {
  record Price(String sku, long cents) {}

  private UndoLoad() {}

  static MergeResult load(LanceTable table, String file, List<Price> prices) {
    return table
        .mergeInsert("sku")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll()
        .commitProperties(Map.of("file", file))
        .execute(Source.records(Price.class, prices));
  }

  static long versionOf(LanceTable table, String file) {
    return table.history().stream()
        .filter(commit -> file.equals(commit.properties().get("file")))
        .findFirst()
        .orElseThrow()
        .version();
  }

  static long rollBack(LanceTable table, String file) {
    return table.restore(versionOf(table, file) - 1);
  }

  static MergeResult revert(LanceTable table, String file, BufferAllocator allocator) {
    long bad = versionOf(table, file);
    Source changes =
        Source.rescannable(() -> table.changes(bad - 1, bad).execute(allocator))
            .withColumn("existed", "_change_type IN ('delete', 'update_preimage')");
    return table
        .mergeInsert("sku")
        .latestBy("existed")
        .whenMatchedUpdateAll("source.existed")
        .whenMatchedDelete()
        .whenNotMatchedInsertAll("source.existed")
        .ignoreExtraColumns(true)
        .execute(changes);
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.create(Demo.tableUri(args, "prices"), Price.class)) {
      load(table, "monday.csv", List.of(new Price("bolt", 30), new Price("nut", 10)));
      load(table, "tuesday.csv", List.of(new Price("bolt", 3000), new Price("typo", 1)));
      load(table, "wednesday.csv", List.of(new Price("nut", 12)));

      revert(table, "tuesday.csv", allocator);
      Demo.print("Without Tuesday", table.scan());
      rollBack(table, "tuesday.csv");
      Demo.print("Before Tuesday", table.scan());
    }
  }
}
