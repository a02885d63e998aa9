package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.ReaderSupplier;
import java.io.IOException;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Applies batches of a change feed exactly once, with hard deletes and with soft ones. */
public final class ChangeFeed {
  private static final Field ID = Demo.bigint("id");
  private static final Field NAME = Demo.text("name");
  private static final Field LSN = Demo.bigint("lsn");
  private static final Field DELETED = Field.nullable("deleted", ArrowType.Bool.INSTANCE);
  private static final Schema EVENTS = Demo.schema(Demo.text("op"), ID, NAME, LSN);

  /** The last batch is late: its events are older than those of the batch before. */
  private static final Object[][] BATCHES = {
    {"I", 1, "Ada", 1, "I", 2, "Bo", 2, "U", 1, "Ada L.", 3},
    {"U", 1, "Ada K.", 6, "D", 2, null, 7, "I", 3, "Cy", 8},
    {"U", 1, "Ada B.", 4, "U", 2, "Bo D.", 5}
  };

  private ChangeFeed() {}

  static MergeResult apply(LanceTable table, long batchId, ReaderSupplier events) {
    return table
        .mergeInsert("id")
        .latestBy("lsn")
        .whenMatchedDoNothing("source.lsn <= target.lsn")
        .whenMatchedDelete("source.op = 'D'")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll("source.op <> 'D'")
        .idempotent("customers-feed", batchId)
        .execute(events);
  }

  static MergeResult applySoftly(LanceTable table, long batchId, ReaderSupplier events) {
    Map<String, String> row =
        Map.of(
            "id", "source.id",
            "name", "source.name",
            "lsn", "source.lsn",
            "deleted", "source.op = 'D'");
    return table
        .mergeInsert("id")
        .latestBy("lsn")
        .whenMatchedUpdate("source.lsn > target.lsn", row)
        .whenNotMatchedInsert(row)
        .idempotent("customers-feed", batchId)
        .execute(events);
  }

  /** Takes the folder to create the tables in, or else uses temporary ones. */
  public static void main(String[] args) throws IOException {
    Schema plain = Demo.schema(ID, NAME, LSN);
    Schema flagged = Demo.schema(ID, NAME, LSN, DELETED);
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable hard = LanceTable.create(Demo.tableUri(args, "hard"), plain);
        LanceTable soft = LanceTable.create(Demo.tableUri(args, "soft"), flagged)) {
      for (int batchId : new int[] {0, 1, 1, 2}) {
        ReaderSupplier events = () -> Demo.reader(allocator, EVENTS, BATCHES[batchId]);
        System.out.println("Batch " + batchId + ": " + apply(hard, batchId, events));
        applySoftly(soft, batchId, events);
      }
      Demo.print("Hard deletes", hard.scan().columns("id", "name"));
      Demo.print("Soft deletes", soft.scan().columns("id", "name").filter("NOT deleted"));
    }
  }
}
