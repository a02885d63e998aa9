package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeMode;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;

/**
 * A merge into one table, made by {@link LanceTable#mergeInsert} or {@link LanceTable#merge}.
 * {@link MergeBuilder} describes its clauses.
 */
public final class MergeInsertBuilder extends MergeBuilder<MergeInsertBuilder> {
  private final TableHandle table;

  MergeInsertBuilder(TableHandle table, String... keys) {
    super(keys);
    this.table = table;
  }

  /**
   * Leaves out source rows with a value that cannot be stored, instead of failing at the first. The
   * table row with a bad row's key is neither updated nor deleted by a by-source clause.
   *
   * @param limit more bad rows than this fail the call, with an {@link InvalidInputException}
   * @param consumer gets each bad row once, however many attempts there are, on the calling thread
   *     and before the commit; if it throws, the call is cancelled
   */
  public MergeInsertBuilder onBadRow(long limit, Consumer<BadRow> consumer) {
    return setBadRows(limit, consumer);
  }

  /**
   * Confines the merge to the table rows whose values in these columns occur together in a source
   * row, where NULL is a value. With a by-source delete, that replaces all chunks of the documents
   * that the source has, and leaves other documents alone.
   */
  public MergeInsertBuilder scopeToSource(String... columns) {
    spec().scopeToSource = Arguments.listOf(columns, "columns");
    return this;
  }

  /**
   * Takes a source row to lack a column where a SQL condition on that row is TRUE, as when a change
   * feed leaves out a large value that has not changed. An update keeps the old value, an insert
   * stores NULL, and {@link #latestBy} takes the value from the key's latest row that has it.
   */
  public MergeInsertBuilder unchangedWhen(String column, String condition) {
    List<List<String>> all = new ArrayList<>(spec().unchangedWhen);
    all.add(List.of(required(column, "column"), required(condition, "condition")));
    spec().unchangedWhen = List.copyOf(all);
    return this;
  }

  /** Merges batches in memory; see {@link Source#batches(List)}. The caller closes them. */
  public MergeResult execute(List<VectorSchemaRoot> batches) {
    return execute(Source.batches(batches));
  }

  /** Merges rows that can be read again; see {@link Source#rescannable}. */
  public MergeResult execute(ReaderSupplier supplier) {
    return execute(Source.rescannable(supplier));
  }

  /** Merges a stream and closes it, also on failure; see {@link Source#oneShot}. */
  public MergeResult execute(ArrowReader reader) {
    return execute(Source.oneShot(reader));
  }

  /**
   * Merges a source into the table's latest version, in one atomic commit. A merge that changes
   * nothing makes no version. Interrupting the thread cancels the call and leaves the thread's
   * interrupt flag set.
   *
   * @throws LanceMergeException whose class tells whether anything was committed
   */
  public MergeResult execute(Source source) {
    return new MergeResult(run(MergeMode.EXECUTE, source));
  }

  /** Counts what {@link #execute(Source)} would do, and writes nothing. It reads the source. */
  public MergeResult dryRun(Source source) {
    return new MergeResult(run(MergeMode.DRY_RUN, source));
  }

  /**
   * Describes the source's provider, its statistics and the physical plan, in a form that may
   * change. A one-shot source is neither read nor closed.
   */
  public String explain(Source source) {
    return run(MergeMode.EXPLAIN, source).text("text");
  }

  private JsonObject run(MergeMode mode, Source source) {
    return table.merge(source, options(), mergeSpec(), mode, listeners());
  }
}
