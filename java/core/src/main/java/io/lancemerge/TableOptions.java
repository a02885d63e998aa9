package io.lancemerge;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.protocol.OpenOptions;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** How to reach a table and what to keep in memory while it is open. Immutable. */
public final class TableOptions {
  private static final String OWN_TEXT_COMPRESSION = "lancemerge.ownTextCompression";

  private final Map<String, String> storageOptions;
  private final @Nullable Supplier<Map<String, String>> credentials;
  private final boolean syncToDisk;
  private final @Nullable Long cacheBytes;
  private final boolean autoMaintenance;
  private final boolean stableRowIds;

  private TableOptions(Builder builder) {
    storageOptions = new LinkedHashMap<>(builder.storageOptions);
    credentials = builder.credentials;
    syncToDisk = builder.syncToDisk;
    cacheBytes = builder.cacheBytes;
    autoMaintenance = builder.autoMaintenance;
    stableRowIds = builder.stableRowIds;
  }

  /** Starts from the defaults. */
  public static Builder builder() {
    return new Builder();
  }

  /** These options, and those that the system properties give at this moment. */
  OpenOptions openOptions() {
    return new OpenOptions(
            storageOptions,
            syncToDisk,
            cacheBytes,
            ownTextCompression(),
            autoMaintenance,
            stableRowIds)
        .withCredentials(credentials);
  }

  private static boolean ownTextCompression() {
    String value = System.getProperty(OWN_TEXT_COMPRESSION, "true");
    if (!value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) {
      throw Arguments.invalid(
          "The system property "
              + OWN_TEXT_COMPRESSION
              + " must be true or false, but is '"
              + value
              + "'");
    }
    return Boolean.parseBoolean(value);
  }

  /** Shows the names of the storage options, but never their values. */
  @Override
  public String toString() {
    return ("TableOptions{storageOptions=" + storageOptions.keySet())
        + (credentials == null ? "" : ", credentials=supplied")
        + (", syncToDisk=" + syncToDisk)
        + (", cacheBytes=" + (cacheBytes == null ? "default" : cacheBytes))
        + (", autoMaintenance=" + autoMaintenance)
        + (", stableRowIds=" + stableRowIds + "}");
  }

  /** Collects the options. */
  public static final class Builder {
    private final Map<String, String> storageOptions = new LinkedHashMap<>();
    private @Nullable Supplier<Map<String, String>> credentials;
    private boolean syncToDisk = true;
    private @Nullable Long cacheBytes;
    private boolean autoMaintenance;
    private boolean stableRowIds;

    private Builder() {}

    /**
     * Adds settings of the object store under Lance's names, such as {@code aws_region} and {@code
     * aws_endpoint}. They also serve the file sources of the table's merges and inserts.
     */
    public Builder storageOptions(Map<String, String> options) {
      storageOptions.putAll(Arguments.copyOf(options, "options"));
      return this;
    }

    /**
     * Sets a supplier of further storage options, which replace those of the same names. It is
     * asked when the table is opened, and again before the {@code expires_at_millis} of its last
     * answer, also during a merge or a scan. It runs on a thread of the table's, and must not use
     * that table. If it fails, the last answer serves until it expires, and calls then fail with a
     * {@link StorageException}. For Spark it must be {@link java.io.Serializable}.
     */
    public Builder credentials(Supplier<Map<String, String>> supplier) {
      credentials = Arguments.required(supplier, "supplier");
      return this;
    }

    /**
     * Whether a commit to a local disk survives a power loss once its call has returned. True by
     * default.
     */
    public Builder syncToDisk(boolean sync) {
      syncToDisk = sync;
      return this;
    }

    /** Bounds the memory that the open table keeps between calls to make later ones faster. */
    public Builder cacheBytes(long bytes) {
      cacheBytes = bytes;
      return this;
    }

    /**
     * Whether a merge or an insert, after its commit, goes on to compact the table and extend its
     * indices when that pays. This removes no version, and its failure is only logged. False by
     * default.
     */
    public Builder autoMaintenance(boolean maintain) {
      autoMaintenance = maintain;
      return this;
    }

    /**
     * Whether a table that is created keeps each row's id through updates and compaction. It has no
     * effect on a table that exists. False by default, as in Lance.
     */
    public Builder stableRowIds(boolean stable) {
      stableRowIds = stable;
      return this;
    }

    /** Returns the options. The builder may be used again. */
    public TableOptions build() {
      return new TableOptions(this);
    }
  }
}
