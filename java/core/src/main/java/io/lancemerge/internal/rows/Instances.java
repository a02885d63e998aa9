package io.lancemerge.internal.rows;

import io.lancemerge.InvalidInputException;
import io.lancemerge.internal.Access;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Makes the records or beans of one class from rows or structs. */
final class Instances {
  private final Class<?> type;
  private final List<Property> properties;
  private final Casts casts;
  private final Constructor<?> constructor;

  /** The names that the last row had, and among them that of each property. */
  private @Nullable Set<?> names;

  private final @Nullable Object[] bound;

  Instances(RowClass rowClass, Casts casts) {
    type = rowClass.type;
    properties = rowClass.properties;
    this.casts = casts;
    bound = new Object[properties.size()];
    Class<?>[] parameters =
        properties.stream()
            .filter(property -> RowClass.isRecord(type))
            .map(this::componentClass)
            .toArray(Class<?>[]::new);
    try {
      constructor = RowClasses.opened(type.getDeclaredConstructor(parameters));
    } catch (NoSuchMethodException e) {
      throw new InvalidInputException(
          type.getName() + " is not a record, and has no constructor without arguments", e);
    }
  }

  /** A property that the row lacks is null in a record, and is left alone in a bean. */
  Object make(Map<?, ?> row) {
    if (!row.keySet().equals(names)) {
      names = row.keySet();
      for (int i = 0; i < bound.length; i++) {
        bound[i] = Names.find(names, String::valueOf, properties.get(i).name);
      }
    }
    try {
      return RowClass.isRecord(type) ? makeRecord(row) : makeBean(row, bound.clone());
    } catch (ReflectiveOperationException e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      throw new InvalidInputException(
          "Cannot make a " + type.getName() + " from a row: " + cause, cause);
    }
  }

  private Object makeRecord(Map<?, ?> row) throws ReflectiveOperationException {
    // A class that holds itself may bind other names while a value is made.
    Object[] values = bound.clone();
    for (int i = 0; i < values.length; i++) {
      values[i] = value(row, values[i], properties.get(i));
    }
    return constructor.newInstance(values);
  }

  private Object makeBean(Map<?, ?> row, @Nullable Object[] keys)
      throws ReflectiveOperationException {
    Object bean = constructor.newInstance();
    for (int i = 0; i < keys.length; i++) {
      Property property = properties.get(i);
      if (keys[i] != null && property.setter != null) {
        property.setter.set(bean, value(row, keys[i], property));
      }
    }
    return bean;
  }

  private @Nullable Object value(Map<?, ?> row, @Nullable Object key, Property property) {
    Object value = key == null ? null : row.get(key);
    try {
      return casts.cast(value, property.type);
    } catch (Unfit unfit) {
      String owner = "'" + property.name + "' of " + type.getName();
      throw Access.get()
          .invalidValue(
              "The property " + owner + " cannot hold " + unfit.describe(value),
              null,
              null,
              key == null ? null : key.toString());
    }
  }

  private Class<?> componentClass(Property component) {
    try {
      return type.getDeclaredField(component.name).getType();
    } catch (NoSuchFieldException e) {
      throw new IllegalStateException(e);
    }
  }
}
