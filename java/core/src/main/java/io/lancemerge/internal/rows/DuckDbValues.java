package io.lancemerge.internal.rows;

import java.sql.Array;
import java.sql.Blob;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Struct;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.time.zone.ZoneOffsetTransition;
import java.time.zone.ZoneRules;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Getters for what DuckDB's driver does not give exactly. It passes timestamps through the JVM's
 * zone, which changes those near a change of clocks, and it gives infinity as a finite time.
 */
final class DuckDbValues {
  private DuckDbValues() {}

  /** The getter for a column, which for most is the usual one. */
  static JdbcColumn.Getter getter(ResultSetMetaData result, int index, JdbcColumn.Getter usual)
      throws SQLException {
    String name = result.getColumnTypeName(index);
    if (name.equals("TIMESTAMP") || name.equals("TIMESTAMP WITH TIME ZONE")) {
      return (rows, at) -> timestamp(rows, at, !name.equals("TIMESTAMP"));
    }
    int code = result.getColumnType(index);
    boolean isNested = code == Types.ARRAY || code == Types.STRUCT || name.startsWith("MAP(");
    return isNested || code == Types.DATE ? (rows, at) -> plain(rows.getObject(at)) : usual;
  }

  private static @Nullable Object timestamp(ResultSet rows, int index, boolean isZoned)
      throws SQLException {
    long micros = rows.getLong(index);
    if (rows.wasNull()) {
      return null;
    }
    if (Math.abs(micros) == Long.MAX_VALUE) {
      return JdbcValues.infinity(micros);
    }
    Instant time = Instant.EPOCH.plus(micros, ChronoUnit.MICROS);
    return isZoned ? time : LocalDateTime.ofInstant(time, ZoneOffset.UTC);
  }

  private static @Nullable Object plain(@Nullable Object value) throws SQLException {
    if (value instanceof Array) {
      List<@Nullable Object> items = new ArrayList<>();
      for (Object item : (Object[]) ((Array) value).getArray()) {
        items.add(plain(item));
      }
      return items;
    }
    if (value instanceof Map || value instanceof Struct) {
      Map<@Nullable Object, @Nullable Object> entries = new LinkedHashMap<>();
      for (Map.Entry<?, ?> entry : entries(value).entrySet()) {
        entries.put(plain(entry.getKey()), plain(entry.getValue()));
      }
      return entries;
    }
    if (value instanceof LocalDate) {
      long days = ((LocalDate) value).toEpochDay();
      return Math.abs(days) == Integer.MAX_VALUE ? JdbcValues.infinity(days) : value;
    }
    if (value instanceof Timestamp) {
      return certain(((Timestamp) value).toLocalDateTime(), value);
    }
    if (value instanceof OffsetDateTime) {
      return certain(((OffsetDateTime) value).toLocalDateTime(), value);
    }
    if (value instanceof Blob) {
      return JdbcValues.bytes((Blob) value);
    }
    return value == null || NaturalTypes.of(value.getClass()) != null ? value : value.toString();
  }

  /** JDBC has no call for the names of a struct's children. */
  private static Map<?, ?> entries(Object value) throws SQLException {
    try {
      return (Map<?, ?>)
          (value instanceof Map ? value : value.getClass().getMethod("getMap").invoke(value));
    } catch (ReflectiveOperationException e) {
      throw new SQLException("The driver does not name the children of a struct", e);
    }
  }

  /**
   * Inside a list or a struct only the driver's reading is to be had, which two times may share.
   */
  private static Object certain(LocalDateTime shown, Object value) throws SQLException {
    if (Math.abs(shown.getYear()) > 290_000) {
      return JdbcValues.infinity(shown.getYear());
    }
    ZoneRules rules = ZoneId.systemDefault().getRules();
    boolean isZoned = value instanceof OffsetDateTime;
    ZoneOffsetTransition change = rules.getTransition(isZoned ? shown : shown.minusHours(1));
    if (change != null && change.isOverlap() == isZoned) {
      throw new SQLException(
          ("DuckDB's driver may have changed the nested timestamp " + shown + ", since the clocks")
              + " of the JVM's zone changed then. Start the JVM with -Duser.timezone=UTC");
    }
    return isZoned ? value : shown;
  }
}
