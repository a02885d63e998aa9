package io.lancemerge.threads;

import io.lancemerge.LanceTable;
import io.lancemerge.TableOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.ObjLongConsumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** A user's code, which any class loader may define: it upserts one id into a table. */
public final class Application implements ObjLongConsumer<String> {
  @Override
  public void accept(String uri, long id) {
    upsert(uri, id, 1);
  }

  /** Upserts consecutive ids, and creates the table if there is none. */
  static void upsert(String uri, long first, int rows) {
    Schema schema = new Schema(List.of(Field.nullable("id", new ArrowType.Int(64, true))));
    TableOptions options = TableOptions.builder().syncToDisk(false).build();
    try (BufferAllocator allocator = new RootAllocator();
        VectorSchemaRoot root = VectorSchemaRoot.create(schema, allocator);
        LanceTable table =
            Files.exists(Path.of(uri))
                ? LanceTable.open(uri, options)
                : LanceTable.create(uri, schema, options)) {
      for (int row = 0; row < rows; row++) {
        ((BigIntVector) root.getVector(0)).setSafe(row, first + row);
      }
      root.setRowCount(rows);
      table.mergeInsert("id").whenNotMatchedInsertAll().execute(List.of(root));
    }
  }
}
