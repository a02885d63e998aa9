package io.lancemerge.internal.protocol;

import java.util.Arrays;
import java.util.List;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The options with which a table is opened. Immutable. The storage options may hold secrets. */
public final class OpenOptions implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final Map<String, String> storageOptions;
  private final boolean syncToDisk;
  private final @Nullable Long cacheBytes;
  private final boolean ownTextCompression;
  private final boolean autoMaintenance;
  private final boolean stableRowIds;

  /** A null {@code cacheBytes} takes the engine's default. */
  public OpenOptions(
      Map<String, String> storageOptions,
      boolean syncToDisk,
      @Nullable Long cacheBytes,
      boolean ownTextCompression,
      boolean autoMaintenance,
      boolean stableRowIds) {
    this.storageOptions = new LinkedHashMap<>(storageOptions);
    this.syncToDisk = syncToDisk;
    this.cacheBytes = cacheBytes;
    this.ownTextCompression = ownTextCompression;
    this.autoMaintenance = autoMaintenance;
    this.stableRowIds = stableRowIds;
  }

  private List<?> values() {
    return Arrays.asList(storageOptions, syncToDisk, cacheBytes, ownTextCompression, autoMaintenance, stableRowIds);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof OpenOptions && values().equals(((OpenOptions) other).values());
  }

  @Override
  public int hashCode() {
    return values().hashCode();
  }

  @Override
  public void writeTo(Fields json) {
    json.put("storageOptions", storageOptions)
        .put("syncToDisk", syncToDisk)
        .put("cacheBytes", cacheBytes)
        .put("ownTextCompression", ownTextCompression)
        .put("autoMaintenance", autoMaintenance)
        .put("stableRowIds", stableRowIds);
  }
}
