package io.lancemerge.internal.protocol;

import io.lancemerge.InvalidInputException;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The options with which a table is opened. Immutable. The storage options may hold secrets. A
 * supplier of credentials is serialized with them, and compared by its own {@code equals}.
 */
public final class OpenOptions implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final Map<String, String> storageOptions;
  private final boolean syncToDisk;
  private final @Nullable Long cacheBytes;
  private final boolean ownTextCompression;
  private final boolean autoMaintenance;
  private final boolean stableRowIds;

  @SuppressWarnings("serial") // See checkSerializable.
  private final @Nullable Supplier<Map<String, String>> credentials;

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
    credentials = null;
  }

  private OpenOptions(
      OpenOptions others,
      Map<String, String> storageOptions,
      @Nullable Supplier<Map<String, String>> credentials) {
    this.storageOptions = new LinkedHashMap<>(storageOptions);
    this.credentials = credentials;
    syncToDisk = others.syncToDisk;
    cacheBytes = others.cacheBytes;
    ownTextCompression = others.ownTextCompression;
    autoMaintenance = others.autoMaintenance;
    stableRowIds = others.stableRowIds;
  }

  /** These options with another supplier of credentials, or for null with none. */
  public OpenOptions withCredentials(@Nullable Supplier<Map<String, String>> supplier) {
    return new OpenOptions(this, storageOptions, supplier);
  }

  /** These options with more storage options, some that yield to theirs and some that win. */
  public OpenOptions withStorageOptions(
      Map<String, String> defaults, Map<String, String> overrides) {
    Map<String, String> all = new LinkedHashMap<>(defaults);
    all.putAll(storageOptions);
    all.putAll(overrides);
    return new OpenOptions(this, all, credentials);
  }

  /** The supplier of credentials, if there is one. */
  public @Nullable Supplier<Map<String, String>> credentials() {
    return credentials;
  }

  /**
   * Checks that these options can be sent to another process.
   *
   * @throws InvalidInputException that names the supplier, if it or what it holds cannot
   */
  public void checkSerializable() {
    if (credentials == null) {
      return;
    }
    try (ObjectOutputStream out = new ObjectOutputStream(OutputStream.nullOutputStream())) {
      out.writeObject(credentials);
    } catch (IOException e) {
      throw new InvalidInputException(
          ("The credentials supplier " + credentials.getClass().getName())
              + " is sent to the executors, so it and all that it holds must be Serializable: "
              + e,
          e);
    }
  }

  private List<@Nullable Object> parts() {
    return Arrays.asList(
        storageOptions,
        syncToDisk,
        cacheBytes,
        ownTextCompression,
        autoMaintenance,
        stableRowIds,
        credentials);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof OpenOptions && parts().equals(((OpenOptions) other).parts());
  }

  @Override
  public int hashCode() {
    return parts().hashCode();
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
