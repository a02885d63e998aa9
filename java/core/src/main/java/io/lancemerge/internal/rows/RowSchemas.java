package io.lancemerge.internal.rows;

import io.lancemerge.internal.Arguments;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Turns a layout into Arrow's fields. */
public final class RowSchemas {
  private static final String ALIAS = "lance-merge:alias";

  private RowSchemas() {}

  /** The schema of a new table for the rows of a record or bean class. */
  public static Schema of(Class<?> type) {
    Layout rows = Layout.of(new Schema(List.of()));
    rows.declare(RowClasses.ofRows(type));
    checkTyped(rows, type);
    List<Field> columns = new ArrayList<>();
    rows.children.forEach(column -> columns.add(field(column, column.isNullable)));
    return new Schema(columns);
  }

  static Field field(Layout layout, boolean nullable) {
    List<Field> children = new ArrayList<>();
    layout.children.forEach(child -> children.add(field(child, child.isNullable)));
    Map<String, String> metadata = new HashMap<>();
    if (layout.alias != null) {
      metadata.put(ALIAS, layout.alias);
    }
    if (layout.isJson && layout.target == null) {
      metadata.put(Columns.EXTENSION, Columns.JSON);
    }
    ArrowType type = layout.type == null ? ArrowType.Null.INSTANCE : layout.type;
    FieldType entry = FieldType.notNullable(ArrowType.Struct.INSTANCE);
    return new Field(
        layout.name,
        new FieldType(nullable, type, null, metadata),
        type instanceof ArrowType.Map ? List.of(new Field("entries", entry, children)) : children);
  }

  private static void checkTyped(Layout layout, Class<?> type) {
    if (layout.type == null) {
      throw Arguments.invalid(
          ("The Java type of '" + layout.path + "' in " + type.getName() + " has no column type.")
              + " Declare it more exactly, or create the table from a Schema");
    }
    layout.children.forEach(child -> checkTyped(child, type));
  }
}
