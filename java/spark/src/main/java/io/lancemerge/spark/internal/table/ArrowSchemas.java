package io.lancemerge.spark.internal.table;

import io.lancemerge.internal.Arguments;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.ArrowUtils;
import org.jspecify.annotations.Nullable;

/**
 * Arrow schemas for a Dataset's columns. All levels are nullable, as in the tables that Spark
 * itself creates from a query.
 */
public final class ArrowSchemas {
  /** Spark has no array of a fixed length, so a column's metadata declares one. */
  static final String VECTOR_SIZE = "arrow.fixed-size-list.size";

  static final String EXTENSION = "ARROW:extension:name";

  private ArrowSchemas() {}

  /** The types in which rows pass between Spark and the engine. */
  public static Schema ofRows(StructType columns) {
    List<Field> fields = new ArrayList<>();
    for (StructField column : columns.asNullable().fields()) {
      fields.add(withJson(toArrow(column), column.dataType()));
    }
    return new Schema(fields);
  }

  /** The types for the columns of a new table, which keep their NOT NULL. */
  public static Schema toCreate(StructType columns) {
    List<Field> fields = new ArrayList<>();
    for (Field field : withVectors(columns, Set.of(), column -> null).getFields()) {
      FieldType type = field.getFieldType();
      boolean nullable = columns.fields()[fields.size()].nullable();
      fields.add(
          new Field(
              field.getName(),
              new FieldType(nullable, type.getType(), null, type.getMetadata()),
              field.getChildren()));
    }
    return new Schema(fields);
  }

  /**
   * The types in which a Dataset's columns are added to a table that has some {@code others}. It
   * reads a row for each new ML vector whose metadata has no length.
   */
  public static Schema toStore(Dataset<Row> rows, Set<String> others) {
    return withVectors(rows.schema(), others, column -> firstLength(rows, column));
  }

  private static Schema withVectors(
      StructType columns,
      Set<String> others,
      java.util.function.Function<Integer, @Nullable Integer> firstLength) {
    List<Field> fields = new ArrayList<>(ofRows(columns).getFields());
    for (int i = 0; i < fields.size(); i++) {
      StructField column = columns.fields()[i];
      if (others.stream().anyMatch(column.name()::equalsIgnoreCase)) {
        continue;
      }
      List<Field> items = fields.get(i).getChildren();
      Integer size = declaredSize(column);
      if (SpecialTypes.isMlVector(column.dataType())) {
        size = size == null ? firstLength.apply(i) : size;
        if (size == null) {
          throw Arguments.invalid(
              "The length of the vectors in '"
                  + column.name()
                  + "' is not known; give the column the metadata "
                  + VECTOR_SIZE);
        }
        items =
            List.of(
                Field.nullable("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE)));
      }
      if (size != null) {
        fields.set(
            i,
            new Field(column.name(), FieldType.nullable(new ArrowType.FixedSizeList(size)), items));
      }
    }
    return new Schema(fields);
  }

  private static @Nullable Integer firstLength(Dataset<Row> rows, int position) {
    Column vector =
        Catalyst.column(Catalyst.output(rows.queryExecution().analyzed()).get(position));
    List<Row> first = rows.select(vector).where(vector.isNotNull()).takeAsList(1);
    return first.isEmpty() ? null : Scala.<Integer>call(first.get(0).get(0), "size");
  }

  private static @Nullable Integer declaredSize(StructField column) {
    Metadata metadata = column.metadata();
    boolean isMlVector = SpecialTypes.isMlVector(column.dataType());
    if (!metadata.contains(VECTOR_SIZE)) {
      boolean isKnown =
          isMlVector
              && metadata.contains("ml_attr")
              && metadata.getMetadata("ml_attr").contains("num_attrs");
      return isKnown
          ? Integer.valueOf((int) metadata.getMetadata("ml_attr").getLong("num_attrs"))
          : null;
    }
    long size;
    try {
      size = metadata.getLong(VECTOR_SIZE);
    } catch (ClassCastException notANumber) {
      size = 0;
    }
    if (size < 1
        || size > Integer.MAX_VALUE
        || !(isMlVector || column.dataType() instanceof ArrayType)) {
      throw Arguments.invalid(
          ("Column '" + column.name() + "' has the metadata " + VECTOR_SIZE)
              + ", which must be a positive whole number on an array");
    }
    return (int) size;
  }

  private static Field toArrow(StructField column) {
    try {
      StructType plain = new StructType().add(column.name(), SpecialTypes.plain(column.dataType()));
      // Spark holds instants in UTC. The session's zone only affects how it prints them.
      return ArrowUtils.toArrowSchema(plain, "UTC", true, false).getFields().get(0);
    } catch (RuntimeException e) {
      if (!(e instanceof SparkThrowable)) {
        throw e;
      }
      throw Arguments.invalid(
          "Spark cannot convert column '" + column.name() + "' to Arrow: " + e.getMessage(), e);
    }
  }

  /** Marks the text that stands for a VARIANT. */
  private static Field withJson(Field field, DataType type) {
    if (SpecialTypes.isVariant(type)) {
      FieldType json = new FieldType(true, field.getType(), null, Map.of(EXTENSION, "arrow.json"));
      return new Field(field.getName(), json, null);
    }
    List<DataType> parts = SpecialTypes.parts(type);
    if (parts.isEmpty()) {
      return field;
    }
    List<Field> children = new ArrayList<>(field.getChildren());
    if (type instanceof MapType) {
      children.set(
          0,
          withJson(
              children.get(0),
              new StructType().add("key", parts.get(0)).add("value", parts.get(1))));
    } else {
      for (int i = 0; i < parts.size(); i++) {
        children.set(i, withJson(children.get(i), parts.get(i)));
      }
    }
    return new Field(field.getName(), field.getFieldType(), children);
  }
}
