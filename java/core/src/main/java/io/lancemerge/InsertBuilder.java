package io.lancemerge;

import io.lancemerge.internal.TableHandle;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;

/** An insert into one table, made by {@link LanceTable#insert()}. It keeps the source's order. */
public final class InsertBuilder extends WriteBuilder<InsertBuilder> {
  private final TableHandle table;
  private boolean overwrite;

  InsertBuilder(TableHandle table) {
    this.table = table;
  }

  /** Replaces the table's rows instead of adding to them. Earlier versions remain readable. */
  public InsertBuilder overwrite() {
    overwrite = true;
    return this;
  }

  /** Leaves out up to {@code limit} bad rows; see {@link MergeInsertBuilder#onBadRow}. */
  public InsertBuilder onBadRow(long limit, Consumer<BadRow> consumer) {
    return setBadRows(limit, consumer);
  }

  /** Inserts batches in memory; see {@link Source#batches(List)}. The caller closes them. */
  public InsertResult execute(List<VectorSchemaRoot> batches) {
    return execute(Source.batches(batches));
  }

  /** Inserts rows that can be read again; see {@link Source#rescannable}. */
  public InsertResult execute(ReaderSupplier supplier) {
    return execute(Source.rescannable(supplier));
  }

  /** Inserts a stream and closes it, also on failure; see {@link Source#oneShot}. */
  public InsertResult execute(ArrowReader reader) {
    return execute(Source.oneShot(reader));
  }

  /**
   * Adds the source's rows to the table in one atomic commit, without looking at any key. It can be
   * interrupted like {@link MergeInsertBuilder#execute(Source) a merge}.
   *
   * @throws LanceMergeException whose class tells whether anything was committed
   */
  public InsertResult execute(Source source) {
    return new InsertResult(table.insert(source, options(), overwrite, listeners()));
  }
}
