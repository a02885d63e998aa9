package io.lancemerge.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.conformance.cases.Cells;
import io.lancemerge.conformance.cases.Rows;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.MetadataBuilder;
import org.apache.spark.sql.types.StructType;
import scala.collection.JavaConverters;

/** Gives the rows of a case Spark's nearest types. */
final class CaseRows {
  /** Spark has no type that holds these values. */
  static final class Inexpressible extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Inexpressible(Object what) {
      super("Spark has no " + what);
    }
  }

  private CaseRows() {}

  static StructType schema(List<Field> fields) {
    StructType schema = new StructType();
    for (Field field : fields) {
      MetadataBuilder metadata = new MetadataBuilder();
      if (field.getType() instanceof ArrowType.FixedSizeList vector) {
        metadata.putLong("arrow.fixed-size-list.size", vector.getListSize());
      }
      schema = schema.add(field.getName(), type(field), true, metadata.build());
    }
    return schema;
  }

  static List<List<Row>> batches(Rows rows) {
    List<Field> fields = rows.schema().getFields();
    return rows.batches().stream()
        .map(batch -> batch.stream().map(cells -> row(fields, cells)).toList())
        .toList();
  }

  private static DataType type(Field field) {
    ArrowType type = field.getType();
    List<Field> children = field.getChildren();
    return switch (type.getTypeID().name()) {
      case "Null" -> DataTypes.NullType;
      case "Bool" -> DataTypes.BooleanType;
      case "Int" -> integer((ArrowType.Int) type);
      case "FloatingPoint" ->
          ((ArrowType.FloatingPoint) type).getPrecision() == FloatingPointPrecision.DOUBLE
              ? DataTypes.DoubleType
              : DataTypes.FloatType;
      case "Decimal" -> decimal((ArrowType.Decimal) type);
      case "Utf8", "LargeUtf8", "Utf8View" -> DataTypes.StringType;
      case "Binary", "LargeBinary", "BinaryView", "FixedSizeBinary" -> DataTypes.BinaryType;
      case "Date" -> DataTypes.DateType;
      case "Duration" -> DataTypes.createDayTimeIntervalType();
      case "Timestamp" ->
          ((ArrowType.Timestamp) type).getTimezone() == null
              ? DataTypes.TimestampNTZType
              : DataTypes.TimestampType;
      case "List", "LargeList", "FixedSizeList" -> DataTypes.createArrayType(type(children.get(0)));
      case "Struct" -> schema(children);
      case "Map" -> {
        List<Field> entry = children.get(0).getChildren();
        yield DataTypes.createMapType(type(entry.get(0)), type(entry.get(1)));
      }
      default -> throw new Inexpressible(type);
    };
  }

  private static DataType integer(ArrowType.Int type) {
    return switch (type.getBitWidth() * (type.getIsSigned() ? 1 : 2)) {
      case 8 -> DataTypes.ByteType;
      case 16 -> DataTypes.ShortType;
      case 32 -> DataTypes.IntegerType;
      case 64 -> DataTypes.LongType;
      default -> DataTypes.createDecimalType(20, 0);
    };
  }

  private static DataType decimal(ArrowType.Decimal type) {
    if (type.getPrecision() > 38 || type.getScale() < 0) {
      throw new Inexpressible(type);
    }
    return DataTypes.createDecimalType(type.getPrecision(), type.getScale());
  }

  /** A struct's cell lists its children by position or by name. */
  private static Row row(List<Field> fields, Object cell) {
    return RowFactory.create(
        IntStream.range(0, fields.size())
            .mapToObj(
                i ->
                    value(
                        fields.get(i),
                        cell instanceof Map<?, ?> byName
                            ? byName.get(fields.get(i).getName())
                            : ((List<?>) cell).get(i)))
            .toArray());
  }

  private static Object value(Field field, Object cell) {
    if (cell == null) {
      return null;
    }
    String text = cell.toString();
    List<Field> children = field.getChildren();
    return switch (type(field).typeName().replaceAll("[ (].*", "")) {
      case "boolean" -> Boolean.valueOf(text);
      case "byte" -> Byte.valueOf(text);
      case "short" -> Short.valueOf(text);
      case "integer" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "float" -> text.equals("-NaN") ? Float.intBitsToFloat(-1) : Float.parseFloat(text);
      case "double" -> text.equals("-NaN") ? Double.longBitsToDouble(-1) : Double.parseDouble(text);
      case "decimal" -> new BigDecimal(text);
      case "string" -> new String(Cells.bytes(text), UTF_8);
      case "binary" -> Cells.bytes(text);
      case "date" -> LocalDate.parse(text);
      case "timestamp" -> micros(text).toInstant(ZoneOffset.UTC);
      case "timestamp_ntz" -> micros(text);
      case "interval" -> duration((ArrowType.Duration) field.getType(), Long.parseLong(text));
      case "array" -> ((List<?>) cell).stream().map(v -> value(children.get(0), v)).toArray();
      case "map" -> map(children.get(0).getChildren(), (Map<?, ?>) cell);
      default -> row(children, cell);
    };
  }

  private static LocalDateTime micros(String text) {
    LocalDateTime time = LocalDateTime.parse(text);
    if (!time.equals(time.truncatedTo(ChronoUnit.MICROS))) {
      throw new Inexpressible("nanoseconds");
    }
    return time;
  }

  private static Duration duration(ArrowType.Duration type, long ticks) {
    return switch (type.getUnit()) {
      case SECOND -> Duration.ofSeconds(ticks);
      case MILLISECOND -> Duration.ofMillis(ticks);
      case MICROSECOND -> Duration.of(ticks, ChronoUnit.MICROS);
      case NANOSECOND -> throw new Inexpressible("nanoseconds");
    };
  }

  @SuppressWarnings("deprecation") // Scala 2.12 has no other converter.
  private static Object map(List<Field> entry, Map<?, ?> cells) {
    Map<Object, Object> map = new LinkedHashMap<>();
    cells.forEach((key, value) -> map.put(value(entry.get(0), key), value(entry.get(1), value)));
    return JavaConverters.mapAsScalaMap(map);
  }
}
