package io.lancemerge.internal.rows;

import java.util.List;
import java.util.Locale;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** What Java's rows need to know about a table's columns. */
final class Columns {
  static final String JSON = "arrow.json";
  static final String UUID = "arrow.uuid";
  static final String EXTENSION = "ARROW:extension:name";

  /** Marks a column that the table lacks, and that the source renames to one of the table's. */
  static final String HELPER = "lance-merge:helper";

  private Columns() {}

  /** The column that a Java name binds to. */
  static @Nullable Field find(List<Field> columns, String name) {
    return Names.find(columns, Field::getName, name);
  }

  static boolean is(Field column, String extension) {
    ArrowType type = column.getType();
    return extension.equals(
        type instanceof ArrowType.ExtensionType
            ? ((ArrowType.ExtensionType) type).extensionName()
            : column.getMetadata().get(EXTENSION));
  }

  static ArrowType storageType(Field column) {
    ArrowType type = column.getType();
    return type instanceof ArrowType.ExtensionType
        ? ((ArrowType.ExtensionType) type).storageType()
        : type;
  }

  /**
   * The type in which Java writes a column's values, from which the engine casts exactly. It is
   * null for a column that has no type.
   */
  static @Nullable ArrowType writtenType(Field column) {
    ArrowType type = storageType(column);
    if (is(column, "lance.blob.v2")) {
      return ArrowType.Binary.INSTANCE;
    }
    switch (type.getTypeID()) {
      case Null:
        return null;
      case LargeUtf8:
        return ArrowType.Utf8.INSTANCE;
      case LargeBinary:
      case FixedSizeBinary:
        return ArrowType.Binary.INSTANCE;
      case LargeList:
        return ArrowType.List.INSTANCE;
      case Map:
        return new ArrowType.Map(false);
      case Date:
        return NaturalTypes.DATE;
      case Time:
        return NaturalTypes.TIME;
      case FloatingPoint:
        boolean isHalf =
            ((ArrowType.FloatingPoint) type).getPrecision() == FloatingPointPrecision.HALF;
        return isHalf ? NaturalTypes.FLOAT : type;
      default:
        return type;
    }
  }

  /** A type as messages name it. */
  static String describe(ArrowType type) {
    switch (type.getTypeID()) {
      case Int:
        ArrowType.Int integer = (ArrowType.Int) type;
        return (integer.getIsSigned() ? "int" : "uint") + integer.getBitWidth();
      case FloatingPoint:
        return type.equals(NaturalTypes.DOUBLE) ? "float64" : "float32";
      case Decimal:
        ArrowType.Decimal decimal = (ArrowType.Decimal) type;
        return "decimal(" + decimal.getPrecision() + ", " + decimal.getScale() + ")";
      case Timestamp:
        ArrowType.Timestamp time = (ArrowType.Timestamp) type;
        return ("timestamp in " + time.getUnit().name().toLowerCase(Locale.ROOT) + "s")
            + (time.getTimezone() == null ? " without a zone" : " with a zone");
      case FixedSizeList:
        return "list of " + ((ArrowType.FixedSizeList) type).getListSize();
      case Utf8:
        return "string";
      case Bool:
        return "boolean";
      default:
        return type.getTypeID().name().toLowerCase(Locale.ROOT);
    }
  }
}
