package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.rows.RowSchemas;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * An open Lance table.
 *
 * <p>It is thread-safe, and every call starts from the table's latest version, whoever committed
 * it. Keep it open between merges: it remembers what makes later ones faster.
 *
 * <pre>{@code
 * try (LanceTable table = LanceTable.openOrCreate("orders.lance", Order.class)) {
 *   table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll()
 *       .execute(Source.records(Order.class, orders));
 * }
 * }</pre>
 */
public final class LanceTable implements AutoCloseable {
  private final TableHandle handle;

  LanceTable(TableHandle handle) {
    this.handle = handle;
  }

  /** Opens a table with the default options; see {@link #open(String, TableOptions)}. */
  public static LanceTable open(String uri) {
    return open(uri, TableOptions.builder().build());
  }

  /**
   * Opens the table at a local path, or at a URI with the scheme {@code file}, {@code s3}, {@code
   * az}, {@code abfss} or {@code gs}.
   *
   * @throws TableNotFoundException if there is none
   */
  public static LanceTable open(String uri, TableOptions options) {
    return new LanceTable(
        TableHandle.open(required(uri, "uri"), required(options, "options").openOptions()));
  }

  /**
   * Creates a table with the default options; see {@link #create(String, Schema, TableOptions)}.
   */
  public static LanceTable create(String uri, Schema schema) {
    return create(uri, schema, TableOptions.builder().build());
  }

  /**
   * Creates an empty table and opens it. A dictionary-encoded field is declared with the type of
   * its values, as in an Arrow file, and not with that of its indices, as in a root.
   *
   * @throws InvalidInputException if a table is already there, or Lance cannot store the schema
   */
  public static LanceTable create(String uri, Schema schema, TableOptions options) {
    return new LanceTable(
        TableHandle.create(
            required(uri, "uri"),
            required(schema, "schema"),
            required(options, "options").openOptions()));
  }

  /** Creates a table with the default options; see {@link #create(String, Class, TableOptions)}. */
  public static LanceTable create(String uri, Class<?> rowClass) {
    return create(uri, rowClass, TableOptions.builder().build());
  }

  /**
   * Creates an empty table with a column for each property of a record or bean, and opens it. The
   * column of a primitive is NOT NULL.
   *
   * @throws InvalidInputException if a table is already there, or a property has no column type
   * @see Dimension
   */
  public static LanceTable create(String uri, Class<?> rowClass, TableOptions options) {
    return create(uri, RowSchemas.of(required(rowClass, "rowClass")), options);
  }

  /** With the default options; see {@link #openOrCreate(String, Schema, TableOptions)}. */
  public static LanceTable openOrCreate(String uri, Schema schema) {
    return openOrCreate(uri, schema, TableOptions.builder().build());
  }

  /**
   * Opens a table, whatever its schema, and {@linkplain #create(String, Schema, TableOptions)
   * creates} it first if there is none. Of several processes that race, one creates it and all open
   * it.
   */
  public static LanceTable openOrCreate(String uri, Schema schema, TableOptions options) {
    return new LanceTable(
        TableHandle.openOrCreate(
            required(uri, "uri"),
            required(schema, "schema"),
            required(options, "options").openOptions()));
  }

  /** With the default options; see {@link #openOrCreate(String, Class, TableOptions)}. */
  public static LanceTable openOrCreate(String uri, Class<?> rowClass) {
    return openOrCreate(uri, rowClass, TableOptions.builder().build());
  }

  /** As {@link #openOrCreate(String, Schema, TableOptions)}, for a record or bean class. */
  public static LanceTable openOrCreate(String uri, Class<?> rowClass, TableOptions options) {
    return openOrCreate(uri, RowSchemas.of(required(rowClass, "rowClass")), options);
  }

  /** Starts a merge that matches rows on these columns. The names are literal, not SQL. */
  public MergeInsertBuilder mergeInsert(String... keys) {
    return new MergeInsertBuilder(handle, keys);
  }

  /**
   * Starts a merge from a {@code MERGE INTO} statement. Its names for the table and the source only
   * qualify columns: the table is this one, and the source is what {@code execute} is given. The
   * text is checked when it is executed, before any row is read. As in SQL, duplicate keys follow
   * {@link DuplicateKeys#ALLOW_NEW} unless another policy is set.
   */
  public MergeInsertBuilder merge(String sql) {
    MergeInsertBuilder merge = new MergeInsertBuilder(handle);
    merge.spec().sql = required(sql, "sql");
    return merge;
  }

  /** Starts a delete of the rows for which a SQL predicate is TRUE. */
  public StatementBuilder delete(String predicate) {
    return new StatementBuilder(handle, null, predicate);
  }

  /**
   * Starts an update of the rows for which a SQL predicate is TRUE. Each value is SQL, evaluated
   * against the old row, for a column or a struct's child such as {@code address.city}.
   */
  public StatementBuilder update(Map<String, String> values, String predicate) {
    return new StatementBuilder(handle, required(values, "values"), predicate);
  }

  /** Starts an insert. */
  public InsertBuilder insert() {
    return new InsertBuilder(handle);
  }

  /** Starts a read. */
  public ScanBuilder scan() {
    return new ScanBuilder(handle);
  }

  /**
   * Starts a read of the rows that the versions after {@code after}, up to and with {@code upTo},
   * changed. Each has the table's columns, {@code _commit_version} and {@code _change_type}: {@code
   * insert}, {@code update_preimage}, {@code update_postimage} or {@code delete}.
   */
  public ScanBuilder changes(long after, long upTo) {
    return new ScanBuilder(handle, after, upTo);
  }

  /** The versions that {@link #cleanup} has left, newest first, whoever committed them. */
  public List<Commit> history() {
    return handle.call(Request.history()).children("commits").stream()
        .map(LanceTable::commit)
        .collect(Collectors.toUnmodifiableList());
  }

  private static Commit commit(JsonObject json) {
    return new Commit(
        json.number("version"),
        Instant.EPOCH.plus(json.number("timestampMicros"), ChronoUnit.MICROS),
        json.text("operation"),
        json.textsByName("properties"));
  }

  /**
   * Commits a new version that equals an earlier one, markers included, and returns its number. No
   * data is copied.
   *
   * @throws InvalidInputException if there is no such version, or {@link #cleanup} has removed it
   */
  public long restore(long version) {
    return handle.call(Request.restore(version)).number("value");
  }

  /** The number of the latest version. */
  public long version() {
    return handle.call(Request.version()).number("value");
  }

  /** The schema of the latest version. */
  public Schema schema() {
    return Schemas.decode(handle.call(Request.schema()).text("schema"));
  }

  /** The number of rows in the latest version. */
  public long countRows() {
    return handle.call(Request.countRows()).number("value");
  }

  /** The greatest {@link WriteBuilder#idempotent} version committed for {@code appId}, if any. */
  public OptionalLong lastCommitted(String appId) {
    return handle.call(Request.lastCommitted(required(appId, "appId"))).optionalNumber("value");
  }

  /** The state that was committed with {@link #lastCommitted}. It is empty if there is none. */
  public Map<String, String> lastState(String appId) {
    return handle.call(Request.lastState(required(appId, "appId"))).textsByName("state");
  }

  /**
   * Builds the indices that let a small merge on these key columns skip the scan of the table's
   * keys. A column that has such an index is left as it is. The names are literal, not SQL.
   *
   * @throws InvalidInputException if a column is missing, or none is of a kind that can be indexed
   */
  public void createIndex(String... keys) {
    handle.call(Request.createIndex(Arguments.listOf(keys, "keys")));
  }

  /** Rewrites small fragments, and those with many deleted rows, into fewer large ones. */
  public void compact() {
    handle.call(Request.compact());
  }

  /** Brings the table's indices up to date with the rows written since they were built. */
  public void optimizeIndices() {
    handle.call(Request.optimizeIndices());
  }

  /**
   * Rewrites the data files and indices that hold deleted or overwritten values. After it and
   * {@code cleanup(Duration.ZERO)}, no file of the table has one.
   *
   * @throws InvalidInputException that names the tags or branches which keep such files
   */
  public void purgeDeleted() {
    handle.call(Request.purgeDeleted());
  }

  /**
   * Removes the versions older than this, except the latest, and the files that only they use.
   * Choose an age above that of the longest read or merge that may be running.
   */
  public void cleanup(Duration olderThan) {
    handle.call(Request.cleanup(Arguments.millis(olderThan, "olderThan")));
  }

  /**
   * Frees the table's caches without waiting. Calls that are running finish normally, and later
   * ones throw {@link IllegalStateException}. Closing again does nothing.
   */
  @Override
  public void close() {
    handle.close();
  }

  /** Shows the table's URI, without credentials or parameters such as {@code ?token=1}. */
  @Override
  public String toString() {
    return "LanceTable{" + handle + "}";
  }
}
