package io.lancemerge.internal.protocol;

import java.util.ArrayList;
import java.util.List;

/** The addresses of the C data structs through which the engine reads a batch. */
public final class ExportedBatch implements JsonWritable {
  private final int rows;
  private final List<JsonWritable> columns = new ArrayList<>();

  /** Starts with no columns. */
  public ExportedBatch(int rows) {
    this.rows = rows;
  }

  /** Adds a column, by the addresses of its {@code ArrowSchema} and its {@code ArrowArray}. */
  public void addColumn(long schema, long array) {
    columns.add(json -> json.put("schema", schema).put("array", array));
  }

  @Override
  public void writeTo(Fields json) {
    json.put("rows", rows).put("columns", columns);
  }
}
