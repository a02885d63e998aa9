package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.ReaderSupplier;
import java.io.IOException;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;

/** Creates a local table and upserts into it from batches, a supplier and a stream. */
public final class QuickStart {
  private static final Schema ORDERS = Demo.schema(Demo.bigint("id"), Demo.text("status"));

  private QuickStart() {}

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    String uri = Demo.tableUri(args, "orders");
    LanceTable.create(uri, ORDERS).close();
    System.out.println("Created " + uri);

    try (BufferAllocator allocator = new RootAllocator();
        VectorSchemaRoot batch = Demo.batch(allocator, ORDERS, 1, "new", 2, "new", 3, "new")) {
      upsertBatches(uri, List.of(batch));
      upsertReaders(uri, allocator);
    }
  }

  /** Batches in memory are borrowed without a copy, and the caller closes them. */
  private static void upsertBatches(String uri, List<VectorSchemaRoot> batches) {
    try (LanceTable table = LanceTable.open(uri)) {
      MergeResult result =
          table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(batches);
      System.out.println(result);
    }
  }

  private static void upsertReaders(String uri, BufferAllocator allocator) throws IOException {
    try (LanceTable table = LanceTable.open(uri)) {
      MergeInsertBuilder upsert =
          table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();

      // A supplier is called again if a retry needs the rows.
      ReaderSupplier supplier =
          () -> Demo.reader(allocator, ORDERS, 2, "paid", 3, "paid", 4, "new");
      System.out.println(upsert.execute(supplier));

      // A stream is read once and closed. Its rows are kept in case of a retry.
      ArrowReader stream = Demo.reader(allocator, ORDERS, 3, "shipped", 5, "new");
      upsert.progress(progress -> System.out.println("  " + progress));
      System.out.println(upsert.execute(stream));

      Demo.print(table.countRows() + " orders", table.scan(), allocator);
    }
  }
}
