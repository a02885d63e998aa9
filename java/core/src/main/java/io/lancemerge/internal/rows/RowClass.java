package io.lancemerge.internal.rows;

import java.util.List;

/** A class whose instances are rows or structs. */
final class RowClass {
  final Class<?> type;
  final List<Property> properties;

  RowClass(Class<?> type, List<Property> properties) {
    this.type = type;
    this.properties = properties;
  }

  /** Says so without {@code Class.isRecord}, which Java 11 lacks. */
  static boolean isRecord(Class<?> type) {
    Class<?> parent = type.getSuperclass();
    return parent != null && parent.getName().equals("java.lang.Record");
  }
}
