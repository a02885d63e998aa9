package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/** Adds to counters from several threads without losing an increment. */
public final class Counter {
  private static final Schema VIEWS = Demo.schema(Demo.text("page"), Demo.bigint("views"));

  private Counter() {}

  static MergeResult add(LanceTable table, List<VectorSchemaRoot> increments) {
    return table
        .mergeInsert("page")
        .whenMatchedUpdate(Map.of("views", "target.views + source.views"))
        .whenNotMatchedInsertAll()
        .execute(increments);
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.create(Demo.tableUri(args, "views"), VIEWS);
        VectorSchemaRoot visit = Demo.batch(allocator, VIEWS, "/home", 2, "/cart", 1)) {
      IntStream.range(0, 10).parallel().forEach(i -> add(table, List.of(visit)));
      Demo.print("Views", table.scan());
    }
  }
}
