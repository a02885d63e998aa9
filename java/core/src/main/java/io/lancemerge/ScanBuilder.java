package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.ScanReader;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.rows.ScannedRows;
import java.util.List;
import java.util.Map;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A read of one table, made by {@link LanceTable#scan()}. Mutable and not thread-safe. */
public final class ScanBuilder {
  private final TableHandle table;
  private @Nullable List<String> columns;
  private @Nullable String filter;
  private @Nullable Long version;
  private @Nullable Long limit;

  ScanBuilder(TableHandle table) {
    this.table = table;
  }

  /** Reads only these columns, in this order. */
  public ScanBuilder columns(String... columns) {
    this.columns = Arguments.listOf(columns, "columns");
    return this;
  }

  /** Reads only the rows for which a SQL predicate is TRUE. */
  public ScanBuilder filter(String predicate) {
    this.filter = required(predicate, "predicate");
    return this;
  }

  /** Reads this version instead of the latest. */
  public ScanBuilder version(long version) {
    this.version = version;
    return this;
  }

  /** Reads at most this many rows, after the filter. */
  public ScanBuilder limit(long rows) {
    limit = rows;
    return this;
  }

  /**
   * Reads all rows into records or beans, whose names bind as in {@link Source#records}. Unless
   * {@link #columns} are given, it reads those that the class has, and each must exist.
   *
   * @throws InvalidInputException if a value does not fit its property exactly, as NULL does not
   *     fit a primitive
   */
  public <T> List<T> toList(Class<T> rowClass) {
    ScannedRows<T> rows = ScannedRows.of(required(rowClass, "rowClass"));
    if (columns != null) {
      return collect(columns, rows);
    }
    Schema schema = ScanReader.schema(allocator -> start(null, null, 0L, allocator));
    return collect(ScannedRows.columnsOf(rowClass, schema), rows);
  }

  /**
   * Reads all rows into maps, with the columns in order. Values are plain Java: boxed numbers,
   * {@code BigDecimal}, {@code String}, {@code byte[]}, {@code java.time}, lists and maps, and
   * {@code float[]} for a vector of floats.
   */
  public List<Map<String, Object>> toMaps() {
    return collect(columns, ScannedRows.maps());
  }

  /**
   * Starts the scan. The caller closes the reader, which stays valid if the table is closed and may
   * pass from one thread to another.
   *
   * <p>If reading fails, {@code loadNextBatch} throws an {@link java.io.IOException} whose cause is
   * the {@link LanceMergeException} that says why, and does so again if it is called again.
   */
  public ArrowReader execute(BufferAllocator allocator) {
    return start(columns, filter, limit, required(allocator, "allocator"));
  }

  private <T> List<T> collect(@Nullable List<String> wanted, ScannedRows<T> rows) {
    ScanReader.forEach(allocator -> start(wanted, filter, limit, allocator), rows::add);
    return rows.rows();
  }

  private ScanReader start(
      @Nullable List<String> wanted,
      @Nullable String predicate,
      @Nullable Long most,
      BufferAllocator allocator) {
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      table.call(Request.scan(wanted, predicate, version, most, stream.memoryAddress()));
      return new ScanReader(allocator, stream);
    }
  }
}
