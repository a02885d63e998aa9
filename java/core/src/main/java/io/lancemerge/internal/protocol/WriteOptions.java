package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The options that merges and inserts share, as {@link io.lancemerge.WriteBuilder} describes them.
 * A null takes the engine's default, and the engine checks every value.
 */
public final class WriteOptions implements JsonWritable, Serializable, Cloneable {
  private static final long serialVersionUID = 1L;

  public @Nullable Integer conflictRetries;
  public @Nullable Long retryTimeoutMillis;
  public @Nullable Integer parallelism;
  public @Nullable Long memoryLimit;
  public @Nullable String tempDirectory;
  public @Nullable Integer maxRowsPerFile;
  public @Nullable Boolean evolveSchema;
  public @Nullable Boolean ignoreExtraColumns;
  public @Nullable Boolean widenTypes;
  public @Nullable Marker idempotent;
  public @Nullable Long expectVersion;
  public @Nullable Long badRowLimit;

  /** Replaced as a whole, and never changed. */
  public @Nullable Map<String, String> commitProperties;

  /** Whether the engine sends progress events. */
  public boolean progress;

  /** Whether another call may be waiting for this one, which must then skip the commit lock. */
  public boolean nested;

  /** A copy that shares only immutable values with this one. */
  public WriteOptions copy() {
    try {
      return (WriteOptions) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  @Override
  public void writeTo(Fields json) {
    json.put("conflictRetries", conflictRetries)
        .put("retryTimeoutMillis", retryTimeoutMillis)
        .put("parallelism", parallelism)
        .put("memoryLimit", memoryLimit)
        .put("tempDirectory", tempDirectory)
        .put("maxRowsPerFile", maxRowsPerFile)
        .put("evolveSchema", evolveSchema)
        .put("ignoreExtraColumns", ignoreExtraColumns)
        .put("widenTypes", widenTypes)
        .put("idempotent", idempotent)
        .put("expectVersion", expectVersion)
        .put("commitProperties", commitProperties)
        .put("badRowLimit", badRowLimit)
        .put("progress", progress)
        .put("nested", nested);
  }
}
