package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Listeners;
import io.lancemerge.internal.protocol.Marker;
import io.lancemerge.internal.protocol.WriteOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The options that merges and inserts share.
 *
 * <p>A builder is mutable and not thread-safe, and may be executed any number of times. Values out
 * of range are refused when it is executed. Only this library's modules may extend this class.
 *
 * @param <B> the concrete builder, which every option returns
 */
public abstract class WriteBuilder<B extends WriteBuilder<B>> {
  private final WriteOptions options = new WriteOptions();
  private @Nullable ProgressListener listener;
  private @Nullable Consumer<BadRow> badRows;

  /** For this library's modules. */
  protected WriteBuilder() {}

  /**
   * How often to try again after another writer has committed first. The default is 10, not
   * counting the tries that keep the written files.
   */
  public final B conflictRetries(int retries) {
    options.conflictRetries = retries;
    return self();
  }

  /** How long to keep retrying, counted from the first conflict. The default is 30 seconds. */
  public final B retryTimeout(Duration timeout) {
    options.retryTimeoutMillis = Arguments.millis(timeout, "timeout");
    return self();
  }

  /** How many partitions to read, match and write at once. The default is the number of cores. */
  public final B parallelism(int partitions) {
    options.parallelism = partitions;
    return self();
  }

  /**
   * The native memory that the call may use before it spills to disk: at least 1 MiB, and 1 GiB by
   * default. The caller's own batches do not count.
   */
  public final B memoryLimit(long bytes) {
    options.memoryLimit = bytes;
    return self();
  }

  /** Where to spill. The default is the operating system's temporary folder. */
  public final B tempDirectory(Path directory) {
    options.tempDirectory = required(directory, "directory").toAbsolutePath().toString();
    return self();
  }

  /** The most rows to put in one data file. */
  public final B maxRowsPerFile(int rows) {
    options.maxRowsPerFile = rows;
    return self();
  }

  /**
   * Whether source columns that the table lacks are added to it, as nullable and in the same
   * commit. By default such a column is an error, unless the merge reads it.
   */
  public final B evolveSchema(boolean evolve) {
    options.evolveSchema = evolve;
    return self();
  }

  /** Whether source columns that the table lacks are left out instead of being an error. */
  public final B ignoreExtraColumns(boolean ignore) {
    options.ignoreExtraColumns = ignore;
    return self();
  }

  /**
   * Applies the change at most once. If the table has committed this version or a greater one for
   * {@code appId}, the call writes nothing and reports {@link WriteResult#alreadyApplied()}.
   * Otherwise the version is recorded in the same commit as the data, even if no row changes.
   *
   * @see LanceTable#lastCommitted(String)
   */
  public final B idempotent(String appId, long version) {
    options.idempotent = new Marker(required(appId, "appId"), version);
    return self();
  }

  /** Reports the call's progress to a listener, which may also cancel it. */
  public final B progress(ProgressListener listener) {
    this.listener = required(listener, "listener");
    options.progress = true;
    return self();
  }

  /** Only the builders of one JVM offer this, since a cluster cannot number its rows. */
  final B setBadRows(long limit, Consumer<BadRow> consumer) {
    badRows = required(consumer, "consumer");
    options.badRowLimit = limit;
    return self();
  }

  final Listeners listeners() {
    return new Listeners(listener, badRows);
  }

  @SuppressWarnings("unchecked")
  final B self() {
    return (B) this;
  }

  final @Nullable ProgressListener listener() {
    return listener;
  }

  /** A copy of the options, which later changes to the builder do not reach. */
  final WriteOptions options() {
    return options.copy();
  }
}
