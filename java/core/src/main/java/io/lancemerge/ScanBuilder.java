package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.ScanReader;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.Request;
import java.util.List;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.jspecify.annotations.Nullable;

/** A read of one table, made by {@link LanceTable#scan()}. Mutable and not thread-safe. */
public final class ScanBuilder {
  private final TableHandle table;
  private @Nullable List<String> columns;
  private @Nullable String filter;
  private @Nullable Long version;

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

  /**
   * Starts the scan. The caller closes the reader, which stays valid if the table is closed and may
   * pass from one thread to another.
   *
   * <p>If reading fails, {@code loadNextBatch} throws an {@link java.io.IOException} whose cause is
   * the {@link LanceMergeException} that says why, and does so again if it is called again.
   */
  public ArrowReader execute(BufferAllocator allocator) {
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(required(allocator, "allocator"))) {
      table.call(Request.scan(columns, filter, version, stream.memoryAddress()));
      return new ScanReader(allocator, stream);
    }
  }
}
