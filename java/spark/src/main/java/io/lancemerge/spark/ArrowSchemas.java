package io.lancemerge.spark;

import io.lancemerge.internal.Arguments;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.ArrowUtils;

/**
 * Arrow schemas for a Dataset's columns. All levels are nullable, as in the tables that Spark
 * itself creates from a query.
 */
final class ArrowSchemas {
  /** Spark has no array of a fixed length, so a column's metadata declares one. */
  private static final String VECTOR_SIZE = "arrow.fixed-size-list.size";

  private ArrowSchemas() {}

  /** The types in which Spark writes the rows. */
  static Schema ofRows(StructType columns) {
    List<Field> fields = new ArrayList<>();
    for (StructField column : columns.asNullable().fields()) {
      fields.add(toArrow(column));
    }
    return new Schema(fields);
  }

  /** The types for new columns of a table. */
  static Schema toStore(StructType columns) {
    List<Field> fields = new ArrayList<>(ofRows(columns).getFields());
    for (int i = 0; i < fields.size(); i++) {
      StructField column = columns.fields()[i];
      if (column.metadata().contains(VECTOR_SIZE)) {
        FieldType vector = FieldType.nullable(new ArrowType.FixedSizeList(vectorSize(column)));
        fields.set(i, new Field(column.name(), vector, fields.get(i).getChildren()));
      }
    }
    return new Schema(fields);
  }

  private static int vectorSize(StructField column) {
    long size;
    try {
      size = column.metadata().getLong(VECTOR_SIZE);
    } catch (ClassCastException notANumber) {
      size = 0;
    }
    if (size < 1 || size > Integer.MAX_VALUE || !(column.dataType() instanceof ArrayType)) {
      throw Arguments.invalid(
          ("Column '" + column.name() + "' has the metadata " + VECTOR_SIZE)
              + ", which must be a positive whole number on an array");
    }
    return (int) size;
  }

  private static Field toArrow(StructField column) {
    try {
      // Spark holds instants in UTC. The session's zone only affects how it prints them.
      return ArrowUtils.toArrowSchema(new StructType().add(column), "UTC", true, false)
          .getFields()
          .get(0);
    } catch (RuntimeException e) {
      if (!(e instanceof SparkThrowable)) {
        throw e;
      }
      throw Arguments.invalid(
          "Spark cannot convert column '" + column.name() + "' to Arrow: " + e.getMessage(), e);
    }
  }
}
