package io.lancemerge.conformance.cases;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Turns the type notation of the case files into Arrow fields. */
public final class Types {
  private static final String NOT_NULL = " not null";
  private static final Map<String, String> JSON =
      Map.of("ARROW:extension:name", "arrow.json", "ARROW:extension:metadata", "");
  private static final Map<String, TimeUnit> UNITS =
      Map.of(
          "s", TimeUnit.SECOND,
          "ms", TimeUnit.MILLISECOND,
          "us", TimeUnit.MICROSECOND,
          "ns", TimeUnit.NANOSECOND);

  private long nextDictionaryId;

  private Types() {}

  /** Parses a map from column names to types. A dictionary field has the type of its values. */
  public static Schema schema(Map<?, ?> columns) {
    return new Schema(new Types().fields(columns));
  }

  /** Lists the fields and all their descendants. */
  public static Stream<Field> flatten(List<Field> fields) {
    return fields.stream().flatMap(f -> Stream.concat(Stream.of(f), flatten(f.getChildren())));
  }

  private List<Field> fields(Map<?, ?> columns) {
    List<Field> fields = new ArrayList<>();
    columns.forEach((name, type) -> fields.add(field((String) name, type)));
    return fields;
  }

  private Field field(String name, Object notation) {
    if (notation instanceof String text) {
      String type = text.replace(NOT_NULL, "");
      Map<String, String> metadata = type.equals("json") ? JSON : null;
      return new Field(
          name, new FieldType(type.equals(text), scalar(type.split(" ")), null, metadata), null);
    }
    Node node = Node.of(notation);
    Field field = composite(name, node);
    node.checkAllRead();
    return field;
  }

  private Field composite(String name, Node node) {
    String child = node.text("child", "item");
    if (node.has("list")) {
      return nested(name, ArrowType.List.INSTANCE, field(child, node.get("list")));
    } else if (node.has("largeList")) {
      return nested(name, ArrowType.LargeList.INSTANCE, field(child, node.get("largeList")));
    } else if (node.has("fixedList")) {
      ArrowType type = new ArrowType.FixedSizeList(Integer.parseInt(node.text("size", null)));
      return nested(name, type, field(child, node.get("fixedList")));
    } else if (node.has("struct")) {
      return new Field(
          name, FieldType.nullable(ArrowType.Struct.INSTANCE), fields(node.map("struct")));
    } else if (node.has("map")) {
      FieldType entry = FieldType.notNullable(ArrowType.Struct.INSTANCE);
      Field entries = new Field(node.text("child", "entries"), entry, fields(node.map("map")));
      return nested(name, new ArrowType.Map(false), entries);
    } else if (node.has("dictionary")) {
      ArrowType.Int index = (ArrowType.Int) scalar(node.text("index", "int32"));
      DictionaryEncoding encoding = new DictionaryEncoding(nextDictionaryId++, false, index);
      ArrowType values = field(name, node.get("dictionary")).getType();
      return new Field(name, new FieldType(true, values, encoding), null);
    }
    Field plain = field(name, node.get("type"));
    FieldType type = new FieldType(plain.isNullable(), plain.getType(), null, node.map("metadata"));
    return new Field(name, type, plain.getChildren());
  }

  private static Field nested(String name, ArrowType type, Field child) {
    return new Field(name, FieldType.nullable(type), List.of(child));
  }

  private static ArrowType scalar(String... words) {
    String name = words[0];
    if (name.matches("u?int\\d+")) {
      return new ArrowType.Int(Integer.parseInt(name.replaceAll("\\D", "")), name.charAt(0) != 'u');
    }
    return switch (name) {
      case "nulls" -> ArrowType.Null.INSTANCE;
      case "bool" -> ArrowType.Bool.INSTANCE;
      case "float16" -> new ArrowType.FloatingPoint(FloatingPointPrecision.HALF);
      case "float32" -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
      case "float64" -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
      case "decimal", "decimal256" ->
          new ArrowType.Decimal(
              Integer.parseInt(words[1]),
              Integer.parseInt(words[2]),
              name.equals("decimal") ? 128 : 256);
      case "string", "json" -> ArrowType.Utf8.INSTANCE;
      case "largeString" -> ArrowType.LargeUtf8.INSTANCE;
      case "stringView" -> ArrowType.Utf8View.INSTANCE;
      case "binary" -> ArrowType.Binary.INSTANCE;
      case "largeBinary" -> ArrowType.LargeBinary.INSTANCE;
      case "binaryView" -> ArrowType.BinaryView.INSTANCE;
      case "fixedBinary" -> new ArrowType.FixedSizeBinary(Integer.parseInt(words[1]));
      case "date32" -> new ArrowType.Date(DateUnit.DAY);
      case "date64" -> new ArrowType.Date(DateUnit.MILLISECOND);
      case "time" -> new ArrowType.Time(UNITS.get(words[1]), words[1].matches("m?s") ? 32 : 64);
      case "duration" -> new ArrowType.Duration(UNITS.get(words[1]));
      case "timestamp" ->
          new ArrowType.Timestamp(UNITS.get(words[1]), words.length > 2 ? words[2] : null);
      default -> throw new IllegalArgumentException("unknown type " + name);
    };
  }
}
