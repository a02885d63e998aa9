package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Listeners;
import io.lancemerge.internal.protocol.Marker;
import io.lancemerge.internal.protocol.WriteOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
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

  /**
   * Whether a column takes the type of the source's column of that name, if that is wider: a larger
   * integer or float, a decimal with more digits, or any type in place of the null type. The type
   * changes in the same commit as the rows. To widen a number, the call writes that whole column
   * and its indices again, which a call on Spark refuses to do. By default types stay, and a value
   * that does not fit is an error.
   */
  public final B widenTypes(boolean widen) {
    options.widenTypes = widen;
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

  /**
   * As {@link #idempotent(String, long)}, with a state that commits with the data, such as the
   * offset of each partition of a feed. It replaces the whole state of {@code appId}. Every later
   * version of the table carries a copy, so keep it small.
   *
   * @see LanceTable#lastState(String)
   */
  public final B idempotent(String appId, long version, Map<String, String> state) {
    options.idempotent =
        new Marker(required(appId, "appId"), version, Arguments.copyOf(state, "state"));
    return self();
  }

  /**
   * Fails the call with a {@link CommitConflictException} if any commit after this version of the
   * table has changed rows or columns, also one that comes while the call runs. Compaction, indices
   * and metadata do not count.
   *
   * @see LanceTable#version()
   */
  public final B expectVersion(long version) {
    options.expectVersion = version;
    return self();
  }

  /**
   * Stores these properties with the commit, in place of any that were given before. Names must not
   * start with {@code lance-merge.}. A call that changes nothing still commits nothing.
   *
   * @see LanceTable#history()
   */
  public final B commitProperties(Map<String, String> properties) {
    options.commitProperties = Arguments.copyOf(properties, "properties");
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
