package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.SourceAdapter;
import io.lancemerge.internal.protocol.SourceSpec;
import java.util.List;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * The rows of a merge or insert, and what the engine may do with them.
 *
 * <p>Choose the kind that says the most: a source that can be read again is never copied to disk
 * for a retry, and one of known size gets a better plan. Every kind but {@link #oneShot} can serve
 * any number of calls.
 *
 * <p>Suppliers and readers run on the thread that calls {@code execute}, unless they are {@link
 * #partitioned}. Each batch of a reader is copied before the next is loaded, so a reader may
 * overwrite its root in place.
 */
public final class Source {
  private final SourceAdapter adapter;
  private final @Nullable Long rowCount;

  private Source(SourceAdapter adapter, @Nullable Long rowCount) {
    this.adapter = adapter;
    this.rowCount = rowCount;
  }

  private static Source of(SourceAdapter adapter) {
    return new Source(adapter, null);
  }

  /**
   * Batches in memory, all with one schema. They are borrowed without a copy, so they must not
   * change until the call returns. The caller closes them.
   */
  public static Source batches(List<VectorSchemaRoot> batches) {
    return batches(batches, new DictionaryProvider.MapDictionaryProvider());
  }

  /** As {@link #batches(List)}, for batches with dictionary-encoded columns. */
  public static Source batches(List<VectorSchemaRoot> batches, DictionaryProvider dictionaries) {
    return of(
        SourceAdapter.batches(
            Arguments.copyOf(batches, "batches"), required(dictionaries, "dictionaries")));
  }

  /**
   * Rows that a supplier can give again. It is called again for a retry that needs the rows, and
   * may then give other rows. A source too large for memory may be read twice in one attempt; if
   * those two reads differ, the call fails.
   */
  public static Source rescannable(ReaderSupplier supplier) {
    return of(SourceAdapter.suppliers(List.of(required(supplier, "supplier"))));
  }

  /**
   * A stream that can be read only once. The call that reads it closes it, also on failure. A merge
   * keeps its rows for a retry, first in memory and then in a temporary file.
   *
   * @see MergeBuilder#spillForRetry(boolean)
   */
  public static Source oneShot(ArrowReader reader) {
    return of(SourceAdapter.oneShot(required(reader, "reader")));
  }

  /**
   * As {@link #rescannable}, in parts with one schema that are read in parallel. Source order is
   * the order of the list. If there are several parts, each reader is opened, read and closed on a
   * daemon thread of its own, which is interrupted if the call ends early.
   */
  public static Source partitioned(List<ReaderSupplier> suppliers) {
    return of(SourceAdapter.suppliers(Arguments.copyOf(suppliers, "suppliers")));
  }

  /**
   * As {@link #rescannable}, with a supplier that is asked only for the columns that a scan needs.
   *
   * @param schema every column that the supplier can give; a dictionary-encoded field is declared
   *     with the type of its values, as in an Arrow file
   * @param supplier opens a reader of some of those columns
   */
  public static Source projectable(Schema schema, ProjectedReaderSupplier supplier) {
    return of(
        SourceAdapter.projectable(required(schema, "schema"), required(supplier, "supplier")));
  }

  /** Parquet files, or folders of them, as paths or URIs. The engine reads them in parallel. */
  public static Source parquet(String... paths) {
    return of(
        SourceAdapter.stored("parquet", SourceSpec.parquet(Arguments.listOf(paths, "paths"))));
  }

  /** Arrow IPC files, or folders of them, as paths or URIs. The engine reads them in parallel. */
  public static Source arrowFiles(String... paths) {
    return of(
        SourceAdapter.stored(
            "arrowFiles", SourceSpec.arrowFiles(Arguments.listOf(paths, "paths"))));
  }

  /** The latest version of a Lance table. */
  public static Source lance(String uri) {
    return of(SourceAdapter.stored("lance", SourceSpec.lance(required(uri, "uri"))));
  }

  /**
   * Returns this source with an estimate of its size, for the plan and for progress reports. A
   * wrong estimate never changes a result.
   */
  public Source withRowCount(long rows) {
    return new Source(adapter, rows);
  }

  SourceAdapter adapter() {
    return adapter;
  }

  @Nullable Long rowCount() {
    return rowCount;
  }

  /** Shows the kind of source, but no path, since a URI may hold credentials. */
  @Override
  public String toString() {
    return "Source{" + adapter.kind() + (rowCount == null ? "" : ", rowCount=" + rowCount) + "}";
  }
}
