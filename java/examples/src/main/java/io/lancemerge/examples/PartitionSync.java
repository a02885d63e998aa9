package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.MergeResult;
import java.io.IOException;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;

/** Makes one region of a table equal to a snapshot, unless the snapshot looks incomplete. */
public final class PartitionSync {
  private static final Schema STOCK =
      Demo.schema(Demo.text("region"), Demo.text("sku"), Demo.bigint("units"));

  private PartitionSync() {}

  static MergeResult syncEurope(LanceTable table, ArrowReader snapshot, long maxDeletions) {
    return table
        .mergeInsert("sku")
        .scope("region = 'eu'")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll()
        .whenNotMatchedBySourceDelete()
        .skipUnchanged(true)
        .maxDeletedRows(maxDeletions)
        .execute(snapshot);
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    Object[] stock = {"eu", "bolt", 5, "eu", "nut", 7, "eu", "pin", 1, "us", "bolt", 9};
    Object[] snapshot = {"eu", "bolt", 5, "eu", "nut", 6, "eu", "rivet", 2};
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.create(Demo.tableUri(args, "stock"), STOCK)) {
      table.insert().execute(Demo.reader(allocator, STOCK, stock));

      System.out.println(syncEurope(table, Demo.reader(allocator, STOCK, snapshot), 1));
      try {
        syncEurope(table, Demo.reader(allocator, STOCK), 1);
      } catch (MergeAbortedException e) {
        System.out.println("An empty snapshot was refused: " + e.getMessage());
      }
      Demo.print("Stock", table.scan());
    }
  }
}
