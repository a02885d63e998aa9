package io.lancemerge.spark.internal.table;

import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.apache.spark.unsafe.types.VariantVal;
import org.jspecify.annotations.Nullable;

/**
 * The types that Spark would hand to Arrow as their inner structs. An ML vector goes as an array of
 * doubles instead, and a VARIANT as its JSON, at any depth.
 */
public final class SpecialTypes {
  /** The fields of an ML vector's struct, and the kind of one that lists all its values. */
  private static final int KIND = 0;

  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  private static final byte DENSE = 1;

  private SpecialTypes() {}

  static boolean isMlVector(DataType type) {
    return type.getClass()
        .getName()
        .matches("org\\.apache\\.spark\\.ml(lib)?\\.linalg\\.VectorUDT");
  }

  /** Spark 3.5 has no class for it. */
  static boolean isVariant(DataType type) {
    return type.typeName().equals("variant");
  }

  /** Whether a type is or holds text that is not compared byte by byte. */
  public static boolean isCollated(DataType type) {
    return type instanceof StringType
        ? !type.equals(DataTypes.StringType)
        : parts(type).stream().anyMatch(SpecialTypes::isCollated);
  }

  /** The types of a struct's fields, an array's items, or a map's keys and values. */
  public static List<DataType> parts(DataType type) {
    if (type instanceof StructType) {
      return Arrays.stream(((StructType) type).fields())
          .map(StructField::dataType)
          .collect(Collectors.toList());
    } else if (type instanceof ArrayType) {
      return List.of(((ArrayType) type).elementType());
    } else if (type instanceof MapType) {
      return List.of(((MapType) type).keyType(), ((MapType) type).valueType());
    }
    return List.of();
  }

  /** The type of the values that {@link #converter} gives. */
  static DataType plain(DataType type) {
    List<DataType> parts =
        parts(type).stream().map(SpecialTypes::plain).collect(Collectors.toList());
    if (type instanceof StructType) {
      StructType plain = new StructType();
      for (String name : ((StructType) type).fieldNames()) {
        plain = plain.add(name, parts.get(plain.size()));
      }
      return plain;
    } else if (type instanceof ArrayType) {
      return DataTypes.createArrayType(parts.get(0));
    } else if (type instanceof MapType) {
      return DataTypes.createMapType(parts.get(0), parts.get(1));
    } else if (isMlVector(type)) {
      return DataTypes.createArrayType(DataTypes.DoubleType);
    }
    return isVariant(type) ? DataTypes.StringType : type;
  }

  private static boolean isSpecial(DataType type) {
    return isMlVector(type)
        || isVariant(type)
        || parts(type).stream().anyMatch(SpecialTypes::isSpecial);
  }

  /** Converts a value in Spark's internal form, unless it is null. */
  public static UnaryOperator<Object> converter(DataType type) {
    if (!isSpecial(type)) {
      return value -> value;
    }
    UnaryOperator<Object> present = ofPresent(type);
    return value -> value == null ? null : present.apply(value);
  }

  private static UnaryOperator<Object> ofPresent(DataType type) {
    if (isMlVector(type)) {
      return value -> toArray((InternalRow) value);
    } else if (isVariant(type)) {
      return value -> UTF8String.fromString(((VariantVal) value).toJson(ZoneOffset.UTC));
    }
    List<DataType> parts = parts(type);
    List<UnaryOperator<Object>> inner =
        parts.stream().map(SpecialTypes::converter).collect(Collectors.toList());
    if (type instanceof ArrayType) {
      return value -> convert((ArrayData) value, parts.get(0), inner.get(0));
    } else if (type instanceof MapType) {
      return value ->
          new ArrayBasedMapData(
              convert(((MapData) value).keyArray(), parts.get(0), inner.get(0)),
              convert(((MapData) value).valueArray(), parts.get(1), inner.get(1)));
    }
    return value -> {
      Object[] fields = new Object[parts.size()];
      Arrays.setAll(fields, i -> inner.get(i).apply(get((InternalRow) value, i, parts.get(i))));
      return new GenericInternalRow(fields);
    };
  }

  private static ArrayData convert(
      ArrayData items, DataType type, UnaryOperator<Object> converter) {
    Object[] converted = new Object[items.numElements()];
    Arrays.setAll(converted, i -> converter.apply(get(items, i, type)));
    return new GenericArrayData(converted);
  }

  private static @Nullable Object get(SpecializedGetters values, int position, DataType type) {
    return values.isNullAt(position) ? null : values.get(position, type);
  }

  private static ArrayData toArray(InternalRow vector) {
    ArrayData values = vector.getArray(VALUES);
    if (vector.getByte(KIND) == DENSE) {
      return values;
    }
    double[] all = new double[vector.getInt(SIZE)];
    ArrayData indices = vector.getArray(INDICES);
    for (int i = 0; i < indices.numElements(); i++) {
      all[indices.getInt(i)] = values.getDouble(i);
    }
    return UnsafeArrayData.fromPrimitiveArray(all);
  }
}
