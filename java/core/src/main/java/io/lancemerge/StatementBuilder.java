package io.lancemerge;

import io.lancemerge.internal.TableHandle;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A delete or an update of the rows that meet a predicate, made by {@link LanceTable#delete} or
 * {@link LanceTable#update}. It has the guarantees of a merge, and those of its options that need
 * no source. Mutable and not thread-safe.
 */
public final class StatementBuilder {
  private final MergeInsertBuilder merge;

  /** An update with some values, or else a delete. */
  StatementBuilder(TableHandle table, @Nullable Map<String, String> values, String predicate) {
    merge = new MergeInsertBuilder(table).scope(predicate);
    merge.spec().statement = values == null ? "delete" : "update";
    if (values == null) {
      merge.whenNotMatchedBySourceDelete();
    } else {
      merge.whenNotMatchedBySourceUpdate(values);
    }
  }

  /** See {@link MergeBuilder#parameter}. */
  public StatementBuilder parameter(String name, @Nullable Object value) {
    merge.parameter(name, value);
    return this;
  }

  /** See {@link MergeBuilder#maxDeletedRows}. */
  public StatementBuilder maxDeletedRows(long rows) {
    merge.maxDeletedRows(rows);
    return this;
  }

  /** See {@link MergeBuilder#skipUnchanged}. */
  public StatementBuilder skipUnchanged(boolean skip) {
    merge.skipUnchanged(skip);
    return this;
  }

  /** See {@link MergeBuilder#useIndex}. */
  public StatementBuilder useIndex(boolean use) {
    merge.useIndex(use);
    return this;
  }

  /** See {@link MergeBuilder#writeMode}. */
  public StatementBuilder writeMode(WriteMode mode) {
    merge.writeMode(mode);
    return this;
  }

  /** See {@link WriteBuilder#idempotent(String, long)}. */
  public StatementBuilder idempotent(String appId, long version) {
    merge.idempotent(appId, version);
    return this;
  }

  /** See {@link WriteBuilder#idempotent(String, long, Map)}. */
  public StatementBuilder idempotent(String appId, long version, Map<String, String> state) {
    merge.idempotent(appId, version, state);
    return this;
  }

  /** See {@link WriteBuilder#expectVersion}. */
  public StatementBuilder expectVersion(long version) {
    merge.expectVersion(version);
    return this;
  }

  /** See {@link WriteBuilder#commitProperties}. */
  public StatementBuilder commitProperties(Map<String, String> properties) {
    merge.commitProperties(properties);
    return this;
  }

  /** See {@link WriteBuilder#conflictRetries}. */
  public StatementBuilder conflictRetries(int retries) {
    merge.conflictRetries(retries);
    return this;
  }

  /** See {@link WriteBuilder#retryTimeout}. */
  public StatementBuilder retryTimeout(Duration timeout) {
    merge.retryTimeout(timeout);
    return this;
  }

  /** See {@link WriteBuilder#parallelism}. */
  public StatementBuilder parallelism(int partitions) {
    merge.parallelism(partitions);
    return this;
  }

  /** See {@link WriteBuilder#memoryLimit}. */
  public StatementBuilder memoryLimit(long bytes) {
    merge.memoryLimit(bytes);
    return this;
  }

  /** See {@link WriteBuilder#tempDirectory}. */
  public StatementBuilder tempDirectory(Path directory) {
    merge.tempDirectory(directory);
    return this;
  }

  /** See {@link WriteBuilder#maxRowsPerFile}. */
  public StatementBuilder maxRowsPerFile(int rows) {
    merge.maxRowsPerFile(rows);
    return this;
  }

  /** See {@link WriteBuilder#progress}. */
  public StatementBuilder progress(ProgressListener listener) {
    merge.progress(listener);
    return this;
  }

  /**
   * Changes the table's latest version, in one atomic commit. If no row changes, it makes no
   * version.
   *
   * @throws LanceMergeException whose class tells whether anything was committed
   */
  public MergeResult execute() {
    return merge.execute(List.of());
  }

  /** Counts what {@link #execute()} would do, and writes nothing. */
  public MergeResult dryRun() {
    return merge.dryRun(Source.batches(List.of()));
  }
}
