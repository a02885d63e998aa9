package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.SourceAdapter;
import io.lancemerge.internal.protocol.Parameters;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.SourceStep;
import io.lancemerge.internal.rows.IterableRows;
import io.lancemerge.internal.rows.JdbcRows;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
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

  private final List<SourceStep> steps;
  private final Parameters parameters;

  private Source(
      SourceAdapter adapter,
      @Nullable Long rowCount,
      List<SourceStep> steps,
      Parameters parameters) {
    this.adapter = adapter;
    this.rowCount = rowCount;
    this.steps = steps;
    this.parameters = parameters;
  }

  private static Source of(SourceAdapter adapter) {
    return new Source(adapter, null, List.of(), Parameters.NONE);
  }

  /**
   * Records or beans. Each property binds to the column of its name, so {@code orderId} to {@code
   * orderId} or, failing that, to {@code order_id}. A value that does not fit its column exactly is
   * refused, except that doubles are rounded into a vector of floats.
   *
   * <p>The rows are streamed, and iterated again if a retry needs them. An iterator that is {@link
   * AutoCloseable} is closed.
   *
   * @throws InvalidInputException if the class has no properties
   */
  public static <T> Source records(Class<T> rowClass, Iterable<? extends T> rows) {
    return of(
        SourceAdapter.iterable(
            "records",
            IterableRows.records(required(rowClass, "rowClass"), required(rows, "rows"))));
  }

  /**
   * Maps from column names to values, which are read like {@link #records}. Text may spell a value
   * in its standard form, and a map or a list fits a JSON column. Where a map has no entry for a
   * column, an update keeps the old value and an insert stores NULL.
   */
  public static Source maps(Iterable<? extends Map<String, ?>> rows) {
    return of(SourceAdapter.iterable("maps", IterableRows.maps(required(rows, "rows"))));
  }

  /**
   * The result of a query, which is streamed, and run again if a retry needs the rows. The
   * connection is used on the calling thread, and is left open and as it was.
   *
   * @param connection nothing else may use it during the call
   * @param query SQL in the database's dialect, with a {@code ?} for each parameter
   * @param parameters values that the driver binds
   */
  public static Source jdbc(Connection connection, String query, @Nullable Object... parameters) {
    required(connection, "connection");
    required(query, "query");
    List<@Nullable Object> values = Arrays.asList(required(parameters, "parameters").clone());
    return of(SourceAdapter.jdbc(() -> new JdbcRows(connection, query, values)));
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

  /** Parquet files, folders or globs, as paths or URIs. The engine reads them in parallel. */
  public static Source parquet(String... paths) {
    return of(
        SourceAdapter.stored("parquet", SourceSpec.parquet(Arguments.listOf(paths, "paths"))));
  }

  /** Arrow IPC files, folders or globs, as paths or URIs. The engine reads them in parallel. */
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
    return new Source(adapter, rows, steps, parameters);
  }

  /**
   * Returns this source without the rows for which a SQL predicate is not TRUE. Partition folders,
   * row groups and fragments that cannot hold a wanted row are not read. A by-source clause takes
   * the rows that are left out to be missing from the source.
   */
  public Source filter(String predicate) {
    return then(new SourceStep(null, required(predicate, "predicate")));
  }

  /**
   * Returns this source with a column that a SQL expression computes, in place of any of that name.
   * Columns that the expression reads and the table lacks are not stored.
   */
  public Source withColumn(String name, String expression) {
    return then(new SourceStep(required(name, "name"), required(expression, "expression")));
  }

  /**
   * Returns this source with {@code $name} bound in its filters and computed columns.
   *
   * @see MergeBuilder#parameter
   */
  public Source parameter(String name, @Nullable Object value) {
    return new Source(adapter, rowCount, steps, parameters.with(name, value));
  }

  private Source then(SourceStep step) {
    List<SourceStep> all = new ArrayList<>(steps);
    all.add(step);
    return new Source(adapter, rowCount, List.copyOf(all), parameters);
  }

  SourceSpec withSteps(SourceSpec rows) {
    return rows.withSteps(steps, parameters);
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
