package io.lancemerge.fuzz;

import io.lancemerge.LanceTable;
import io.lancemerge.ScanBuilder;
import io.lancemerge.TableOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** The table that every case starts from: a column of each common type, and a row of NULLs. */
final class SampleTable {
  static final TableOptions OPTIONS = TableOptions.builder().syncToDisk(false).build();

  private static final int ROWS = 50;
  private static final Map<Field, String> VALUES = values();

  private SampleTable() {}

  private static Map<Field, String> values() {
    Field item = Field.nullable("item", MinorType.BIGINT.getType());
    ArrowType zoned = new ArrowType.Timestamp(TimeUnit.MICROSECOND, "America/New_York");
    Map<String, String> json = Map.of("ARROW:extension:name", "arrow.json");
    Map<Field, String> values = new LinkedHashMap<>();
    values.put(Layouts.ID, "source.id");
    values.put(Field.nullable("n", MinorType.INT.getType()), "source.id - 3");
    values.put(Field.nullable("f", MinorType.FLOAT8.getType()), "source.id / 4.0");
    values.put(Field.nullable("price", new ArrowType.Decimal(12, 2, 128)), "source.id * 1.25");
    values.put(Field.nullable("s", MinorType.VARCHAR.getType()), "concat('é,a', source.id)");
    values.put(Field.nullable("flag", MinorType.BIT.getType()), "source.id % 2 = 0");
    values.put(Field.nullable("seen", zoned), "'2025-01-01T01:00:00Z'");
    values.put(Field.nullable("born", MinorType.DATEDAY.getType()), "DATE '2024-02-29'");
    values.put(Layouts.field("tags", ArrowType.List.INSTANCE, List.of(item)), "[source.id, 7]");
    values.put(
        Layouts.field("place", ArrowType.Struct.INSTANCE, List.of(item)),
        "named_struct('item', source.id)");
    values.put(
        new Field("doc", new FieldType(true, ArrowType.Utf8.INSTANCE, null, json), null),
        "'{\"a\": [1, 2]}'");
    return values;
  }

  static Schema schema() {
    return new Schema(VALUES.keySet());
  }

  static void create(Path folder) {
    Map<String, String> values = new LinkedHashMap<>();
    VALUES.forEach((field, sql) -> values.put(field.getName(), sql));
    try (BufferAllocator allocator = new RootAllocator();
        VectorSchemaRoot ids = VectorSchemaRoot.of(Layouts.ID.createVector(allocator));
        LanceTable table = LanceTable.create(folder.toString(), schema(), OPTIONS)) {
      for (int row = 0; row < ROWS; row++) {
        ((BigIntVector) ids.getVector(0)).setSafe(row, row);
      }
      ids.setRowCount(ROWS);
      table
          .mergeInsert("id")
          .whenNotMatchedInsert("source.id > 0", values)
          .whenNotMatchedInsertAll()
          .execute(List.of(ids));
    }
  }

  static LanceTable open(Path folder) {
    return LanceTable.open(folder.toString(), OPTIONS);
  }

  /** A call that has returned must leave a table that can be read. */
  static void assertReadable(Path folder, BufferAllocator allocator) {
    try (LanceTable table = open(folder)) {
      read(table.scan(), allocator);
    } catch (IOException | RuntimeException e) {
      throw new AssertionError("what was committed cannot be read: " + e, e);
    }
  }

  static void read(ScanBuilder scan, BufferAllocator allocator) throws IOException {
    try (ArrowReader reader = scan.execute(allocator)) {
      while (reader.loadNextBatch()) {
        reader.getVectorSchemaRoot().getRowCount();
      }
    }
  }
}
