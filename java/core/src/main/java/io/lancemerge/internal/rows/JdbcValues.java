package io.lancemerge.internal.rows;

import java.sql.Array;
import java.sql.Blob;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Turns a driver's objects into plain Java values. */
final class JdbcValues {
  /** The items that {@code getArray} gives exactly, and faster than a result set does. */
  private static final Set<Integer> PLAIN_ITEMS =
      Set.of(Types.SMALLINT, Types.INTEGER, Types.BIGINT, Types.REAL);

  private JdbcValues() {}

  static @Nullable Object parameter(@Nullable Object value) {
    return value instanceof Instant ? ((Instant) value).atOffset(ZoneOffset.UTC) : value;
  }

  /** A column's value, as text if its class is the driver's own. */
  static @Nullable Object get(ResultSet rows, int index) throws SQLException {
    Object value = rows.getObject(index);
    if (value instanceof Array) {
      return items((Array) value);
    }
    if (value instanceof Blob) {
      return bytes((Blob) value);
    }
    boolean isPlain =
        value == null || NaturalTypes.of(value.getClass()) != null || value instanceof Map;
    return isPlain ? value : rows.getString(index);
  }

  static byte[] bytes(Blob blob) throws SQLException {
    return blob.length() == 0 ? new byte[0] : blob.getBytes(1, Math.toIntExact(blob.length()));
  }

  /** No column of times takes this text, so the row is a bad one. */
  static String infinity(long sign) {
    return sign < 0 ? "-infinity" : "infinity";
  }

  private static Object items(Array array) throws SQLException {
    if (PLAIN_ITEMS.contains(array.getBaseType())) {
      return array.getArray();
    }
    List<@Nullable Object> items = new ArrayList<>();
    try (ResultSet rows = array.getResultSet()) {
      JdbcColumn.Getter getter = JdbcColumn.of(rows.getMetaData(), 2, null).getter;
      while (rows.next()) {
        items.add(getter.get(rows, 2));
      }
    }
    return items;
  }

  /** Gives back as text the times that a driver stands in for with Java's least and greatest. */
  static @Nullable Object finite(@Nullable Object time) {
    if (LocalDate.MAX.equals(time)
        || LocalDateTime.MAX.equals(time)
        || OffsetDateTime.MAX.equals(time)) {
      return infinity(1);
    }
    if (LocalDate.MIN.equals(time)
        || LocalDateTime.MIN.equals(time)
        || OffsetDateTime.MIN.equals(time)) {
      return infinity(-1);
    }
    return LocalTime.MAX.equals(time) ? "24:00:00" : time;
  }
}
