package io.lancemerge.internal.rows;

import com.fasterxml.jackson.databind.JavaType;
import java.lang.reflect.InvocationTargetException;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;

/** A named part of a row: a record's component, a bean's property or a query's column. */
final class Property {
  final String name;
  final JavaType type;

  /** What to store it as in a new column, if its class does not say enough. */
  final @Nullable ArrowType stored;

  /** Null for a record's component, and for a property that is only computed. */
  final @Nullable Setter setter;

  private final Getter getter;

  Property(
      String name,
      JavaType type,
      @Nullable ArrowType stored,
      Getter getter,
      @Nullable Setter setter) {
    this.name = name;
    this.type = type;
    this.stored = stored;
    this.getter = getter;
    this.setter = setter;
  }

  /** Throws what the getter throws. */
  @Nullable Object get(Object owner) {
    try {
      return getter.get(owner);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof RuntimeException) {
        throw (RuntimeException) e.getCause();
      }
      throw new IllegalStateException("The getter of '" + name + "' failed", e.getCause());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("Cannot read '" + name + "'", e);
    }
  }

  interface Getter {
    @Nullable Object get(Object owner) throws ReflectiveOperationException;
  }

  interface Setter {
    void set(Object owner, @Nullable Object value) throws ReflectiveOperationException;
  }
}
