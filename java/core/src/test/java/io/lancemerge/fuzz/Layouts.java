package io.lancemerge.fuzz;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/** Every layout that the Arrow on the class path has. Newer ones are looked up by name. */
public final class Layouts {
  public static final Field ID = Field.nullable("id", MinorType.BIGINT.getType());

  private static final String LEAVES =
      "NULL BIT TINYINT UINT2 INT BIGINT FLOAT4 FLOAT8 DATEDAY DATEMILLI TIMESEC TIMEMILLI"
          + " TIMEMICRO TIMENANO TIMESTAMPMICRO INTERVALYEAR INTERVALDAY INTERVALMONTHDAYNANO"
          + " VARCHAR VARBINARY LARGEVARCHAR LARGEVARBINARY FLOAT2 VIEWVARCHAR VIEWVARBINARY";

  private Layouts() {}

  /** The types without children. */
  public static List<ArrowType> leaves() {
    List<ArrowType> types = new ArrayList<>();
    for (String name : LEAVES.split(" ")) {
      named(name).ifPresent(types::add);
    }
    types.add(new ArrowType.Decimal(10, 2, 128));
    types.add(new ArrowType.Decimal(50, 2, 256));
    types.add(new ArrowType.FixedSizeBinary(3));
    types.add(new ArrowType.Duration(TimeUnit.SECOND));
    return types;
  }

  /** The ways to put a field inside another of the same name. */
  public static Map<String, UnaryOperator<Field>> nestings() {
    Map<String, UnaryOperator<Field>> nestings = new LinkedHashMap<>();
    for (String name : List.of("STRUCT", "LIST", "LARGELIST", "LISTVIEW", "LARGELISTVIEW")) {
      named(name).ifPresent(type -> nestings.put(name, child -> around(type, child)));
    }
    nestings.put("FIXED_SIZE_LIST", child -> around(new ArrowType.FixedSizeList(2), child));
    nestings.put("MAP", Layouts::map);
    nestings.put(
        "DENSE_UNION", child -> around(new ArrowType.Union(UnionMode.Dense, new int[] {0}), child));
    nestings.put("DICTIONARY", Layouts::dictionary);
    Field ends = Field.notNullable("run_ends", MinorType.INT.getType());
    named("RUNENDENCODED")
        .ifPresent(
            type ->
                nestings.put(
                    "RUN_ENDS", child -> field(child.getName(), type, List.of(ends, child))));
    return nestings;
  }

  public static Field field(String name, ArrowType type, List<Field> children) {
    return new Field(name, FieldType.nullable(type), children);
  }

  public static Field encoded(Field field, DictionaryEncoding encoding) {
    return new Field(
        field.getName(), new FieldType(true, field.getType(), encoding), field.getChildren());
  }

  private static Field around(ArrowType type, Field child) {
    return field(child.getName(), type, List.of(child));
  }

  private static Field map(Field value) {
    Field key = Field.notNullable("key", ArrowType.Utf8.INSTANCE);
    Field renamed = new Field("value", value.getFieldType(), value.getChildren());
    Field entries =
        new Field(
            "entries", FieldType.notNullable(ArrowType.Struct.INSTANCE), List.of(key, renamed));
    return field(value.getName(), new ArrowType.Map(false), List.of(entries));
  }

  private static Field dictionary(Field values) {
    return encoded(values, new DictionaryEncoding(size(values), false, new ArrowType.Int(8, true)));
  }

  /** Grows with each nesting, so it gives a column's dictionaries different ids. */
  private static int size(Field field) {
    return 1 + field.getChildren().stream().mapToInt(Layouts::size).sum();
  }

  private static Optional<ArrowType> named(String name) {
    return Arrays.stream(MinorType.values())
        .filter(type -> type.name().equals(name))
        .findAny()
        .map(MinorType::getType);
  }
}
