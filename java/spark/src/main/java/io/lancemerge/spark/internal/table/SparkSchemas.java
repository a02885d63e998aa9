package io.lancemerge.spark.internal.table;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MetadataBuilder;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** A table's columns as Spark sees them. The engine casts the values to these types. */
public final class SparkSchemas {
  private SparkSchemas() {}

  /** Only whole columns keep a NOT NULL. A vector has its length as metadata. */
  public static StructType of(Schema schema) {
    List<StructField> columns = new ArrayList<>();
    for (Field field : schema.getFields()) {
      MetadataBuilder metadata = new MetadataBuilder();
      if (field.getType() instanceof ArrowType.FixedSizeList) {
        metadata.putLong(
            ArrowSchemas.VECTOR_SIZE, ((ArrowType.FixedSizeList) field.getType()).getListSize());
      }
      columns.add(
          new StructField(field.getName(), typeOf(field), field.isNullable(), metadata.build()));
    }
    return DataTypes.createStructType(columns);
  }

  /**
   * Whether Spark has just the values that a column can hold, and compares them as the engine does.
   * For floats that would rest on the order of NaN and of the two zeros.
   */
  public static boolean comparesAlike(Field field) {
    ArrowType type = field.getType();
    if (field.getMetadata().containsKey(ArrowSchemas.EXTENSION) || field.getDictionary() != null) {
      return false;
    }
    switch (type.getTypeID()) {
      case Bool:
      case Utf8:
      case LargeUtf8:
      case Binary:
        return true;
      case Int:
        return ((ArrowType.Int) type).getIsSigned();
      case Decimal:
        return typeOf(field) instanceof DecimalType;
      case Date:
        return ((ArrowType.Date) type).getUnit() == DateUnit.DAY;
      case Timestamp:
        return ((ArrowType.Timestamp) type).getUnit() == TimeUnit.MICROSECOND;
      default:
        return false;
    }
  }

  private static DataType typeOf(Field field) {
    ArrowType type = field.getType();
    List<Field> children = field.getChildren();
    if ("lance.blob.v2".equals(field.getMetadata().get(ArrowSchemas.EXTENSION))) {
      return DataTypes.BinaryType;
    }
    switch (type.getTypeID()) {
      case Null:
        return DataTypes.NullType;
      case Bool:
        return DataTypes.BooleanType;
      case Int:
        return integer((ArrowType.Int) type);
      case FloatingPoint:
        boolean isDouble =
            ((ArrowType.FloatingPoint) type).getPrecision() == FloatingPointPrecision.DOUBLE;
        return isDouble ? DataTypes.DoubleType : DataTypes.FloatType;
      case Decimal:
        return decimal((ArrowType.Decimal) type);
      case Binary:
      case LargeBinary:
      case FixedSizeBinary:
        return DataTypes.BinaryType;
      case Date:
        return DataTypes.DateType;
      case Timestamp:
        return ((ArrowType.Timestamp) type).getTimezone() == null
            ? DataTypes.TimestampNTZType
            : DataTypes.TimestampType;
      case Duration:
        return DataTypes.createDayTimeIntervalType();
      case List:
      case LargeList:
      case FixedSizeList:
        return DataTypes.createArrayType(typeOf(children.get(0)));
      case Map:
        List<Field> entry = children.get(0).getChildren();
        return DataTypes.createMapType(typeOf(entry.get(0)), typeOf(entry.get(1)));
      case Struct:
        return of(new Schema(children)).asNullable();
      default:
        // Text and JSON, and times of day, for which Spark has no type.
        return DataTypes.StringType;
    }
  }

  /** Spark's integers are all signed, so an unsigned one takes the next larger type. */
  private static DataType integer(ArrowType.Int type) {
    switch (type.getBitWidth() * (type.getIsSigned() ? 1 : 2)) {
      case 8:
        return DataTypes.ByteType;
      case 16:
        return DataTypes.ShortType;
      case 32:
        return DataTypes.IntegerType;
      case 64:
        return DataTypes.LongType;
      default:
        return DataTypes.createDecimalType(20, 0);
    }
  }

  private static DataType decimal(ArrowType.Decimal type) {
    boolean fits = type.getPrecision() <= DecimalType.MAX_PRECISION() && type.getScale() >= 0;
    return fits
        ? DataTypes.createDecimalType(type.getPrecision(), type.getScale())
        : DataTypes.StringType;
  }
}
