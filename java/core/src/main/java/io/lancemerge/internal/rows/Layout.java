package io.lancemerge.internal.rows;

import com.fasterxml.jackson.core.TreeNode;
import com.fasterxml.jackson.databind.JavaType;
import io.lancemerge.internal.Arguments;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Works out the Arrow type of a source's rows, or of one part of them. The table's column decides.
 * Where there is none, the declared Java type does, and failing that the values that were seen.
 */
final class Layout {
  /** Bounds what maps with ever new keys can add to a struct. */
  private static final int MOST_EXTRA_CHILDREN = 4096;

  /** In the metadata of the table's schema if the call has {@code widenTypes}. */
  private static final String WIDENS = "lance-merge:widens";

  final String name;

  /** The name with those of its parents, for messages. */
  final String path;

  final @Nullable Field target;
  final RowClasses classes;

  /** A struct's children, a list's item, or a map's key and value. */
  final List<Layout> children = new ArrayList<>();

  /** Null while nothing has given it one. */
  @Nullable ArrowType type;

  boolean isJson;
  boolean isNullable = true;

  /** The items of a vector of floats, which doubles are rounded to. */
  boolean rounds;

  /** The Java name, if only the rule for snake case binds it to the column. */
  @Nullable String alias;

  /** The class that a struct's values were declared to have. */
  @Nullable RowClass declared;

  private final int depth;
  private final boolean widens;
  private final Map<String, Layout> byKey = new HashMap<>();
  private final Map<String, Layout> byName = new HashMap<>();
  private boolean isSettled;
  private boolean isOpen;
  private long timesSeen;
  private long timesGiven;

  private Layout(
      String name,
      String path,
      @Nullable Field target,
      int depth,
      RowClasses classes,
      boolean widens) {
    this.name = name;
    this.path = path;
    this.target = target;
    this.depth = depth;
    this.classes = classes;
    this.widens = widens;
    type = target == null ? null : Columns.writtenType(target);
    isSettled = type != null;
    isJson = target != null && Columns.is(target, Columns.JSON);
    if (isList()) {
      addItems(type, target.getChildren().get(0));
    } else if (type instanceof ArrowType.Map) {
      List<Field> entry = target.getChildren().get(0).getChildren();
      addEntries(entry.get(0), entry.get(1));
    }
  }

  /** The layout of whole rows for a table. */
  static Layout of(Schema table) {
    Field row = new Field("", FieldType.nullable(ArrowType.Struct.INSTANCE), table.getFields());
    boolean widens = table.getCustomMetadata().containsKey(WIDENS);
    return new Layout("", "", row, 0, new RowClasses(), widens);
  }

  boolean isList() {
    return type instanceof ArrowType.List || type instanceof ArrowType.FixedSizeList;
  }

  boolean isStruct() {
    return type instanceof ArrowType.Struct;
  }

  /** Roughly the bytes that a slot takes, even if it is NULL. */
  long fixedBytes() {
    if (type instanceof ArrowType.FixedSizeList) {
      return ((ArrowType.FixedSizeList) type).getListSize() * children.get(0).fixedBytes();
    }
    return isStruct() ? children.stream().mapToLong(Layout::fixedBytes).sum() : Long.BYTES;
  }

  /** Whether a value of this struct may lack that child. */
  boolean mayLack(Layout child) {
    return isOpen || child.timesGiven < timesSeen;
  }

  /** Whether its type is only a guess from the values that were seen. */
  boolean isGuessed() {
    return !isSettled;
  }

  /** Whether some part has no type yet, which only values can give it. */
  boolean needsValues() {
    return !isSettled || children.stream().anyMatch(Layout::needsValues);
  }

  /** The child of this struct that a Java name binds to, if there is one. */
  @Nullable Layout find(String key) {
    Layout known = byKey.get(key);
    if (known == null) {
      Field column = target == null ? null : Columns.find(target.getChildren(), key);
      known = byName.get(column == null ? key : column.getName());
      if (known != null) {
        byKey.put(key, known);
      }
    }
    return known;
  }

  /** Takes note that the values of this struct have a class. */
  void declare(RowClass rowClass) {
    declared = rowClass;
    type = ArrowType.Struct.INSTANCE;
    isSettled = true;
    for (Property property : rowClass.properties) {
      if (find(property.name) != null) {
        throw Arguments.invalid(
            "The source gives the column '" + find(property.name).path + "' twice");
      }
      Layout child = add(property.name);
      child.declare(property.type, property.stored);
      child.isNullable = depth > 0 || !property.type.isPrimitive();
    }
  }

  private void declare(JavaType javaType, @Nullable ArrowType stored) {
    if (depth > Containers.MAX_DEPTH) {
      throw Arguments.invalid(
          ("The property '" + path.replaceFirst("[.\\[].*", "") + "' is nested more than ")
              + (Containers.MAX_DEPTH + " levels deep, or its class holds itself.")
              + " Only a JSON column can take it");
    }
    Class<?> raw = javaType.getRawClass();
    ArrowType scalar = NaturalTypes.of(raw);
    if (raw == Optional.class) {
      declare(javaType.containedTypeOrUnknown(0), stored);
    } else if (scalar != null && !(stored instanceof ArrowType.FixedSizeList)) {
      // The engine casts a number, so that a filter sees it before it is judged.
      boolean isCast = NaturalTypes.isIntOrFloat(scalar) && NaturalTypes.isIntOrFloat(type);
      if (type == null || (isCast && !rounds)) {
        type = stored == null ? scalar : stored;
      } else if (widens
          && type instanceof ArrowType.Decimal
          && stored instanceof ArrowType.Decimal) {
        type = stored;
      }
    } else if (javaType.isArrayType() || javaType.isCollectionLikeType()) {
      if (type == null) {
        addItems(stored == null ? ArrowType.List.INSTANCE : stored, null);
      }
      if (isList()) {
        children.get(0).declare(javaType.getContentType(), null);
      }
    } else if (javaType.isMapLikeType()) {
      declareMap(javaType);
    } else if (type == null && TreeNode.class.isAssignableFrom(raw)) {
      becomeJson();
    } else if (type == null || isStruct()) {
      RowClass rowClass = RowClasses.of(javaType);
      if (rowClass.properties.isEmpty()) {
        open();
      } else {
        declare(rowClass);
      }
    } else {
      open();
    }
    isSettled |= type != null;
  }

  private void declareMap(JavaType map) {
    if (type == null && map.getContentType().isJavaLangObject()) {
      becomeJson();
    } else if (type == null) {
      addEntries(null, null);
    }
    if (type instanceof ArrowType.Map) {
      children.get(0).declare(map.getKeyType(), null);
      children.get(1).declare(map.getContentType(), null);
    } else {
      open();
    }
  }

  /** Takes note of a value. One that does not fit is left for the writer to refuse. */
  void observe(@Nullable Object value) {
    try {
      learn(value);
    } catch (Unfit refusedLater) {
      open();
    }
  }

  private void learn(@Nullable Object given) {
    Object value = Containers.unwrap(given);
    if (value == null) {
      return;
    }
    if (isSettled && isScalar()) {
      type = widens && !rounds ? NaturalTypes.holding(type, value) : type;
      return;
    }
    Containers.checkDepth(depth);
    ArrowType scalar = NaturalTypes.of(value.getClass());
    if (scalar != null) {
      type = isSettled ? type : NaturalTypes.widened(type, scalar);
    } else if (declared != null && declared.type.isInstance(value)) {
      learnChildren(value, declared);
    } else if (Containers.isList(value)) {
      if (type == null) {
        addItems(ArrowType.List.INSTANCE, null);
      }
      if (isList() && (widens || children.get(0).needsValues() || !children.get(0).isScalar())) {
        Containers.items(value).forEach(children.get(0)::learn);
      }
    } else if (value instanceof Map && type instanceof ArrowType.Map) {
      ((Map<?, ?>) value).values().forEach(children.get(1)::learn);
    } else if (value instanceof TreeNode && type == null) {
      becomeJson();
    } else if (type == null || isStruct()) {
      learnChildren(value, value instanceof Map ? null : classes.ofValue(value));
    }
  }

  private void learnChildren(Object value, @Nullable RowClass rowClass) {
    timesSeen++;
    if (rowClass == null) {
      ((Map<?, ?>) value).forEach(this::learnChild);
    } else {
      rowClass.properties.forEach(own -> learnChild(own.name, own.get(value)));
    }
  }

  private void learnChild(@Nullable Object key, @Nullable Object value) {
    Layout child = key instanceof String ? find((String) key) : null;
    int most = MOST_EXTRA_CHILDREN + (target == null ? 0 : target.getChildren().size());
    if (child == null && key instanceof String && children.size() < most) {
      type = ArrowType.Struct.INSTANCE;
      child = add((String) key);
    }
    if (child != null) {
      child.timesGiven++;
      child.learn(value);
    }
  }

  /** Makes room for values that nobody has seen: any child of the table's, given or not. */
  void open() {
    if (isStruct() && declared == null) {
      isOpen = true;
      for (Field column : target == null ? List.<Field>of() : target.getChildren()) {
        boolean isStored = !column.getMetadata().containsKey(Columns.HELPER);
        if (isStored
            && !byName.containsKey(column.getName())
            && Columns.writtenType(column) != null) {
          add(column.getName());
        }
      }
    }
    children.forEach(Layout::open);
  }

  /** Gives children to each struct of the table's that no value has given any. */
  void fillEmptyStructs() {
    if (isStruct() && children.isEmpty()) {
      open();
    }
    children.forEach(Layout::fillEmptyStructs);
  }

  private boolean isScalar() {
    return children.isEmpty() && !isStruct();
  }

  private void becomeJson() {
    type = ArrowType.Utf8.INSTANCE;
    isJson = true;
    isSettled = true;
  }

  private Layout add(String key) {
    Field column = target == null ? null : Columns.find(target.getChildren(), key);
    String own = column == null ? key : column.getName();
    Layout child = addChild(own, depth == 0 ? own : path + "." + own, column);
    child.alias = own.equalsIgnoreCase(key) ? null : key;
    byName.put(own, child);
    return child;
  }

  private void addItems(ArrowType list, @Nullable Field item) {
    type = list;
    Layout items = addChild("item", path + "[]", item);
    items.rounds = list instanceof ArrowType.FixedSizeList && NaturalTypes.FLOAT.equals(items.type);
  }

  private void addEntries(@Nullable Field key, @Nullable Field value) {
    type = new ArrowType.Map(false);
    addChild("key", path + ".key", key).isNullable = false;
    addChild("value", path + ".value", value);
  }

  private Layout addChild(String childName, String childPath, @Nullable Field column) {
    Layout child = new Layout(childName, childPath, column, depth + 1, classes, widens);
    children.add(child);
    return child;
  }
}
