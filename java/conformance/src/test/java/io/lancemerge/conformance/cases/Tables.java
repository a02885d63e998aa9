package io.lancemerge.conformance.cases;

import io.lancemerge.LanceTable;
import io.lancemerge.TableOptions;
import java.nio.file.Path;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;

/** Makes and reads the tables of tests. */
public final class Tables {
  /** Throwaway tables need not survive a power cut. */
  public static final TableOptions NO_SYNC = TableOptions.builder().syncToDisk(false).build();

  private Tables() {}

  /** Creates a table with one fragment for each batch. */
  public static LanceTable create(Path path, Rows rows, BufferAllocator allocator) {
    LanceTable table = LanceTable.create(path.toString(), rows.schema(), NO_SYNC);
    append(table, rows, allocator);
    return table;
  }

  /** Inserts each batch in a commit of its own. */
  public static void append(LanceTable table, Rows rows, BufferAllocator allocator) {
    for (Rows batch : rows.split(Integer.MAX_VALUE)) {
      table.insert().execute(batch.reader(allocator));
    }
  }

  /** Reads the latest version, in the table's order. */
  public static List<List<Object>> read(LanceTable table, BufferAllocator allocator) {
    return Cells.read(table.scan().execute(allocator));
  }
}
