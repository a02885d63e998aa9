package io.lancemerge.conformance.property;

import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.cases.Types;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Random tables and rows. Columns named id or id2 are keys; any other's name gives its type. */
final class RandomRows {
  private static final List<String> KEY_TYPES =
      List.of(
          ("int64,int64,int64,int32,int16,int8,uint64,uint32,string,string,largeString,binary,"
                  + "fixedBinary 16,float64,float32,decimal 12 2,date32,time us,timestamp us UTC,"
                  + "timestamp ns,bool")
              .split(","));
  private static final Map<String, Object> TYPES =
      Map.of(
          "v", "int64",
          "s", "string",
          "f", "float64",
          "l", Map.of("list", "int32"),
          "p", Map.of("struct", Map.of("x", "int32")),
          "added", "int32",
          "op", "string",
          "seq", "int32");

  private final Dice dice;
  private final int scale;
  private final long keyStride;
  private final int nullKeyPercent;

  /** Tables and sources get up to about {@code scale} rows. */
  RandomRows(Dice dice, int scale) {
    this.dice = dice;
    this.scale = scale;
    keyStride = dice.pick(List.of(1L, 1L, 1001L, 0x9E3779B97F4A7C15L));
    nullKeyPercent = scale > 100 ? 0 : dice.pick(List.of(0, 5, 20));
  }

  static Field field(String name) {
    return field(name, TYPES.get(name));
  }

  static Field field(String name, Object type) {
    return Types.schema(Map.of(name, type)).getFields().get(0);
  }

  static boolean isKey(String name) {
    return name.startsWith("id");
  }

  Schema schema() {
    // Types with few values would make every row of a large table match every other.
    List<String> wide = KEY_TYPES.stream().filter(type -> !type.matches("bool|int8")).toList();
    Map<String, Object> columns = new LinkedHashMap<>();
    columns.put("id", dice.pick(scale > 100 ? wide : KEY_TYPES));
    if (dice.percent(30)) {
      columns.put("id2", dice.pick(KEY_TYPES));
    }
    columns.put("v", TYPES.get("v"));
    Stream.of("s", "f", "l", "p")
        .filter(name -> dice.percent(50))
        .forEach(name -> columns.put(name, TYPES.get(name)));
    return new Schema(dice.shuffled(Types.schema(columns).getFields()));
  }

  /** Rows whose column v is below {@code bound}, in up to {@code maxBatches} batches. */
  Rows rows(Schema schema, boolean uniqueKeys, int bound, int maxBatches) {
    int count = dice.percent(5) ? 0 : 1 + dice.below(dice.percent(25) ? 3 : scale);
    boolean ascending = dice.percent(30);
    int first = dice.below(scale);
    Set<List<Object>> seen = new HashSet<>();
    List<List<Object>> rows = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int number = ascending ? first + i : dice.below(2 * scale);
      List<Object> row = new ArrayList<>();
      List<Object> key = new ArrayList<>();
      for (Field field : schema.getFields()) {
        Object cell = cell(field, number, bound);
        row.add(cell);
        if (isKey(field.getName())) {
          key.add(cell == null ? null : cell.toString().replaceFirst("^-(0\\.0|NaN)$", "$1"));
        }
      }
      if (seen.add(key) || !uniqueKeys) {
        rows.add(row);
      }
    }
    return Rows.of(schema, rows, 1 + rows.size() / (1 + dice.below(maxBatches)));
  }

  private Object cell(Field field, int number, int bound) {
    String name = field.getName();
    if (dice.percent(isKey(name) ? nullKeyPercent : 10)) {
      return null;
    }
    return switch (name) {
      case "id" -> key(field.getType(), number);
      case "id2" -> key(field.getType(), dice.below(2));
      case "v" -> dice.below(dice.percent(50) ? 3 : bound);
      case "s" -> dice.pick(List.of("", "a", "b", "größe", "long ".repeat(20)));
      case "f" -> dice.pick(List.of("0.0", "1.5", "-2.25", "NaN"));
      case "l" -> Arrays.asList(dice.below(2), null, 7).subList(0, dice.below(4));
      case "p" -> Arrays.asList(dice.percent(20) ? null : dice.below(3));
      case "op" -> dice.pick(List.of("I", "U", "D"));
      default -> dice.below(4);
    };
  }

  private Object key(ArrowType type, int number) {
    long bits = (number - 3) * keyStride;
    String sign = dice.percent(50) ? "-" : "";
    return switch (type.getTypeID()) {
      case Int -> integer((ArrowType.Int) type, bits);
      case Bool -> number % 2 == 0;
      case FloatingPoint -> number < 2 ? sign + List.of("0.0", "NaN").get(number) : number - 9.5;
      case Decimal -> BigDecimal.valueOf(bits % 1_000_000_000L, 2).toPlainString();
      case Date -> LocalDate.ofEpochDay(number - 3);
      case Time -> LocalTime.ofNanoOfDay(number * 1000L);
      case Timestamp -> LocalDate.EPOCH.atStartOfDay().plusNanos((number - 3) * 1000L);
      case FixedSizeBinary -> "0x%032x".formatted(bits);
      default ->
          number < 3 ? List.of("", "it's", "é").get(number) : "key " + Long.toHexString(bits);
    };
  }

  private static String integer(ArrowType.Int type, long bits) {
    int unused = Long.SIZE - type.getBitWidth();
    return type.getIsSigned()
        ? Long.toString(bits << unused >> unused)
        : Long.toUnsignedString(bits << unused >>> unused);
  }
}
