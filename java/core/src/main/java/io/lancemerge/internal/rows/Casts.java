package io.lancemerge.internal.rows;

import com.fasterxml.jackson.core.TreeNode;
import com.fasterxml.jackson.databind.JavaType;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Converts a scan's plain values exactly into declared Java types, or throws {@link Unfit}. */
final class Casts {
  private final Map<JavaType, UnaryOperator<Object>> known = new HashMap<>();

  @Nullable Object cast(@Nullable Object value, JavaType type) {
    if (type.hasRawClass(Optional.class)) {
      return Optional.ofNullable(cast(value, type.containedTypeOrUnknown(0)));
    }
    if (value == null && type.isPrimitive()) {
      throw new Unfit("a primitive " + type.getRawClass() + " cannot be null");
    }
    return value == null ? null : known.computeIfAbsent(type, this::to).apply(value);
  }

  private UnaryOperator<Object> to(JavaType type) {
    Class<?> raw = type.getRawClass();
    UnaryOperator<Object> scalar = ScalarCasts.to(raw);
    if (scalar != null) {
      return scalar;
    }
    if (type.isArrayType()) {
      return value -> raw.isInstance(value) ? value : toArray(items(value), type.getContentType());
    }
    if (type.isCollectionLikeType()) {
      return value -> toCollection(items(value), type);
    }
    if (type.isMapLikeType()) {
      return value -> toMap(entries(value), type);
    }
    if (TreeNode.class.isAssignableFrom(raw)) {
      return value -> JsonText.parse(Scalars.toText(value), raw);
    }
    RowClass rowClass = RowClasses.of(type);
    if (!rowClass.properties.isEmpty()) {
      Instances instances = new Instances(rowClass, this);
      return value -> instances.make(entries(value));
    }
    return value -> {
      if (!raw.isInstance(value)) {
        throw Unfit.otherKind();
      }
      return value;
    };
  }

  private Object toArray(Collection<?> items, JavaType itemType) {
    Object array = Array.newInstance(itemType.getRawClass(), items.size());
    int next = 0;
    for (Object item : items) {
      Array.set(array, next++, cast(item, itemType));
    }
    return array;
  }

  private Object toCollection(Collection<?> items, JavaType type) {
    Collection<@Nullable Object> all =
        firstOf(type, List.of(ArrayList::new, LinkedHashSet::new, TreeSet::new));
    items.forEach(item -> all.add(cast(item, type.getContentType())));
    if (all.size() < items.size()) {
      throw new Unfit("a set would lose the items that repeat");
    }
    return all;
  }

  private Object toMap(Map<?, ?> entries, JavaType type) {
    Map<@Nullable Object, @Nullable Object> all =
        firstOf(type, List.of(LinkedHashMap::new, TreeMap::new));
    entries.forEach(
        (key, value) -> all.put(cast(key, type.getKeyType()), cast(value, type.getContentType())));
    return all;
  }

  private static <T> T firstOf(JavaType type, List<Supplier<T>> makers) {
    return makers.stream()
        .map(Supplier::get)
        .filter(type.getRawClass()::isInstance)
        .findFirst()
        .orElseThrow(() -> new Unfit("the class must be List, Set or Map"));
  }

  private static Collection<?> items(Object value) {
    return Containers.items(parsed(value));
  }

  private static Map<?, ?> entries(Object value) {
    Object map = parsed(value);
    if (!(map instanceof Map)) {
      throw Unfit.otherKind();
    }
    return (Map<?, ?>) map;
  }

  /** Text can fill a container only as JSON. */
  private static Object parsed(Object value) {
    Object json = value instanceof String ? JsonText.parse((String) value, Object.class) : null;
    return json == null ? value : json;
  }
}
