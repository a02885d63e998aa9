package io.lancemerge.internal.rows;

import static org.apache.arrow.vector.types.TimeUnit.MICROSECOND;

import java.math.BigDecimal;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * How to get one column of a result exactly. Times are got as {@code java.time} values, since those
 * of {@code java.sql} pass through the JVM's zone and a calendar that differs before 1582.
 */
final class JdbcColumn {
  final String label;

  /** {@code Object} if only the values tell. */
  final Class<?> javaClass;

  final @Nullable ArrowType stored;
  final Getter getter;

  private JdbcColumn(String label, Class<?> javaClass, @Nullable ArrowType stored, Getter getter) {
    this.label = label;
    this.javaClass = javaClass;
    this.stored = stored;
    this.getter = getter;
  }

  static List<JdbcColumn> all(ResultSetMetaData result, DatabaseMetaData database, Schema table)
      throws SQLException {
    String product = database.getDatabaseProductName();
    List<JdbcColumn> columns = new ArrayList<>();
    for (int i = 1; i <= result.getColumnCount(); i++) {
      Field target = Columns.find(table.getFields(), result.getColumnLabel(i));
      ArrowType wanted = target == null ? null : Columns.writtenType(target);
      // In SQLite a column's declared type does not bind its values.
      JdbcColumn column =
          product.equals("SQLite") ? untyped(result.getColumnLabel(i)) : of(result, i, wanted);
      if (product.equals("DuckDB")) {
        Getter exact = DuckDbValues.getter(result, i, column.getter);
        column = new JdbcColumn(column.label, column.javaClass, column.stored, exact);
      }
      // PostgreSQL's driver gives text as the server sent it, which is always in UTF-8.
      if (product.equals("PostgreSQL")
          && result.getColumnType(i) == Types.VARCHAR
          && wanted instanceof ArrowType.Utf8) {
        column = plain(column.label, String.class, (rows, at) -> EncodedText.of(rows.getBytes(at)));
      }
      columns.add(wanted instanceof ArrowType.Bool ? column.asFlags() : column);
    }
    return columns;
  }

  static JdbcColumn of(ResultSetMetaData result, int index, @Nullable ArrowType wanted)
      throws SQLException {
    String label = result.getColumnLabel(index);
    String name = String.valueOf(result.getColumnTypeName(index)).toLowerCase(Locale.ROOT);
    switch (exactType(result.getColumnType(index), name)) {
      case Types.BOOLEAN:
        return plain(label, Boolean.class, (rows, at) -> orNull(rows.getBoolean(at), rows));
      case Types.TINYINT:
      case Types.SMALLINT:
      case Types.INTEGER:
        return plain(label, Integer.class, (rows, at) -> orNull(rows.getInt(at), rows));
      case Types.BIGINT:
        return plain(label, Long.class, (rows, at) -> orNull(rows.getLong(at), rows));
      case Types.REAL:
        return plain(label, Float.class, (rows, at) -> orNull(rows.getFloat(at), rows));
      case Types.FLOAT:
      case Types.DOUBLE:
        return plain(label, Double.class, (rows, at) -> orNull(rows.getDouble(at), rows));
      case Types.NUMERIC:
      case Types.DECIMAL:
        return wanted instanceof ArrowType.Utf8
            ? plain(label, String.class, ResultSet::getString)
            : new JdbcColumn(label, BigDecimal.class, decimal(result, index), JdbcValues::get);
      case Types.CHAR:
      case Types.VARCHAR:
      case Types.LONGVARCHAR:
      case Types.NCHAR:
      case Types.NVARCHAR:
      case Types.LONGNVARCHAR:
      case Types.CLOB:
      case Types.NCLOB:
      case Types.SQLXML:
      case Types.TIME_WITH_TIMEZONE:
        return plain(label, String.class, ResultSet::getString);
      case Types.BINARY:
      case Types.VARBINARY:
      case Types.LONGVARBINARY:
      case Types.BLOB:
        return plain(label, byte[].class, JdbcValues::get);
      case Types.DATE:
        return time(label, LocalDate.class, null);
      case Types.TIME:
        boolean isFine = isFinerThanMicros(result, index, name);
        return time(label, LocalTime.class, isFine ? null : new ArrowType.Time(MICROSECOND, 64));
      case Types.TIMESTAMP:
        return time(label, LocalDateTime.class, timestamp(result, index, name, null));
      case Types.TIMESTAMP_WITH_TIMEZONE:
        return time(label, OffsetDateTime.class, timestamp(result, index, name, "UTC"));
      default:
        return untyped(label);
    }
  }

  /** Corrects the codes that would lead to a getter which changes a value. */
  private static int exactType(int code, String name) {
    if (name.contains("unsigned") || name.equals("oid")) {
      return Types.OTHER;
    }
    switch (name) {
      case "timestamptz":
        return Types.TIMESTAMP_WITH_TIMEZONE;
      case "bool":
        return Types.BOOLEAN;
      case "float":
        return Types.OTHER;
      case "timetz":
      case "money":
      case "interval":
      case "json":
      case "jsonb":
      case "uuid":
        return Types.VARCHAR;
      default:
        return code;
    }
  }

  private static @Nullable ArrowType decimal(ResultSetMetaData result, int index)
      throws SQLException {
    int precision = result.getPrecision(index);
    int scale = result.getScale(index);
    return precision < 1 || precision > 76 || scale < 0 || scale > precision
        ? null
        : new ArrowType.Decimal(precision, scale, precision > 38 ? 256 : 128);
  }

  /** Microseconds reach far beyond the year 2262, so they are taken unless they are too coarse. */
  private static @Nullable ArrowType timestamp(
      ResultSetMetaData result, int index, String name, @Nullable String zone) throws SQLException {
    return isFinerThanMicros(result, index, name)
        ? null
        : new ArrowType.Timestamp(MICROSECOND, zone);
  }

  private static boolean isFinerThanMicros(ResultSetMetaData result, int index, String name)
      throws SQLException {
    return result.getScale(index) > 6 || name.endsWith("_ns");
  }

  private static JdbcColumn plain(String label, Class<?> javaClass, Getter getter) {
    return new JdbcColumn(label, javaClass, null, getter);
  }

  private static JdbcColumn untyped(String label) {
    return plain(label, Object.class, JdbcValues::get);
  }

  private static JdbcColumn time(String label, Class<?> javaClass, @Nullable ArrowType stored) {
    return new JdbcColumn(
        label, javaClass, stored, (rows, at) -> JdbcValues.finite(rows.getObject(at, javaClass)));
  }

  private static @Nullable Object orNull(Object value, ResultSet rows) throws SQLException {
    return rows.wasNull() ? null : value;
  }

  /** Databases without a boolean type keep 0 and 1. */
  private JdbcColumn asFlags() {
    return plain(
        label,
        Boolean.class,
        (rows, at) -> {
          Object value = getter.get(rows, at);
          String digits = value instanceof Number ? value.toString() : "";
          return digits.equals("0") || digits.equals("1") ? (Object) digits.equals("1") : value;
        });
  }

  interface Getter {
    @Nullable Object get(ResultSet rows, int index) throws SQLException;
  }
}
