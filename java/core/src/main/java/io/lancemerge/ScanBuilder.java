package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.ScanReader;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.ScanSpec;
import io.lancemerge.internal.rows.ScannedRows;
import java.util.List;
import java.util.Map;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * A read of one table, made by {@link LanceTable#scan()} or {@link LanceTable#changes}. Mutable and
 * not thread-safe.
 */
public final class ScanBuilder {
  private final TableHandle table;
  private final ScanSpec spec = new ScanSpec();

  ScanBuilder(TableHandle table) {
    this.table = table;
  }

  ScanBuilder(TableHandle table, long after, long upTo) {
    this(table);
    spec.after = after;
    spec.version = upTo;
  }

  /** Reads only these columns, in this order. */
  public ScanBuilder columns(String... columns) {
    spec.columns = Arguments.listOf(columns, "columns");
    return this;
  }

  /** Reads only the rows for which a SQL predicate is TRUE. */
  public ScanBuilder filter(String predicate) {
    spec.filter = required(predicate, "predicate");
    return this;
  }

  /**
   * Binds {@code $name} in the filter.
   *
   * @see MergeBuilder#parameter
   */
  public ScanBuilder parameter(String name, @Nullable Object value) {
    spec.parameters = spec.parameters.with(name, value);
    return this;
  }

  /** Reads this version instead of the latest. A read of changes has its versions already. */
  public ScanBuilder version(long version) {
    if (spec.after != null) {
      throw Arguments.invalid("A read of changes takes its versions from changes(after, upTo)");
    }
    spec.version = version;
    return this;
  }

  /** Reads at most this many rows, after the filter. */
  public ScanBuilder limit(long rows) {
    spec.limit = rows;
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
    if (spec.columns != null) {
      return collect(spec, rows);
    }
    ScanSpec noRows = spec.whole();
    noRows.limit = 0L;
    Schema schema = ScanReader.schema(allocator -> start(noRows, allocator));
    return collect(spec.withColumns(ScannedRows.columnsOf(rowClass, schema)), rows);
  }

  /**
   * Reads all rows into maps, with the columns in order. Values are plain Java: boxed numbers,
   * {@code BigDecimal}, {@code String}, {@code byte[]}, {@code java.time}, lists and maps, and
   * {@code float[]} for a vector of floats.
   */
  public List<Map<String, Object>> toMaps() {
    return collect(spec, ScannedRows.maps());
  }

  /**
   * Starts the scan. The caller closes the reader, which stays valid if the table is closed and may
   * pass from one thread to another.
   *
   * <p>If reading fails, {@code loadNextBatch} throws an {@link java.io.IOException} whose cause is
   * the {@link LanceMergeException} that says why, and does so again if it is called again.
   */
  public ArrowReader execute(BufferAllocator allocator) {
    return start(spec, required(allocator, "allocator"));
  }

  private <T> List<T> collect(ScanSpec scan, ScannedRows<T> rows) {
    ScanReader.forEach(allocator -> start(scan, allocator), rows::add);
    return rows.rows();
  }

  private ScanReader start(ScanSpec scan, BufferAllocator allocator) {
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      table.call(Request.scan(scan, stream.memoryAddress()));
      return new ScanReader(allocator, stream);
    }
  }
}
