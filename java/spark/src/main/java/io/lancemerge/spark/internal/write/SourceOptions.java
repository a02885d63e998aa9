package io.lancemerge.spark.internal.write;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.TableOptions;
import io.lancemerge.WriteMode;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.protocol.Marker;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.Tuning;
import io.lancemerge.internal.protocol.WriteOptions;
import io.lancemerge.spark.internal.table.TableLocation;
import java.io.File;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The options of a read, a write or a catalog, under the names of the builders' methods. */
public final class SourceOptions {
  /** Those that Spark passes on after it has used them itself. */
  private static final Pattern SPARKS_OWN =
      Pattern.compile("checkpointlocation|queryname|spark\\..*|__.*");

  private static final Set<String> FOR_ONE_CALL =
      Set.of("path", "versionasof", "merge", "mergekeys", "expectversion", "idempotent.appid");
  private static final Set<String> FOR_ANY_MERGE =
      Set.of("skipunchanged", "maxdeletedrows", "useindex", "writemode");
  private static final Set<String> FOR_KEYS =
      Set.of(
          "latestby",
          "duplicatekeys",
          "nullkeysmatch",
          "keepcolumns",
          "scope",
          "parameter.",
          "spillforretry");
  private static final Set<String> FOR_COLUMNS =
      Set.of("evolveschema", "ignoreextracolumns", "widentypes");

  /** For the names that users, and Spark's own catalog, bring from other formats. */
  private static final Map<String, String> HINTS =
      Map.of(
          "mergekey", "; did you mean mergeKeys?",
          "mergeschema", "; did you mean evolveSchema?",
          "timestampasof", "; use versionAsOf, or TIMESTAMP AS OF in SQL",
          "owner", ", and its tables cannot be in Spark's own catalog; name them as lance.`uri`");

  private final Map<String, String> given;
  private final TableOptions.Builder table = TableOptions.builder();
  private final Map<String, String> storage = new LinkedHashMap<>();
  private final Map<String, String> commitProperties = new LinkedHashMap<>();
  private final WriteOptions write = new WriteOptions();
  private final MergeSpec merge = new MergeSpec();
  private @Nullable String path;
  private @Nullable String statement;
  private @Nullable Long version;
  private @Nullable String appId;
  private @Nullable Long appVersion;

  /**
   * Refuses an option that it does not know, since a misspelt one could turn an upsert into an
   * append.
   */
  public SourceOptions(Map<String, String> given) {
    this.given = new LinkedHashMap<>(given);
    given.forEach((name, value) -> set(new OptionValue(name, value)));
    if ((appId == null) != (appVersion == null)) {
      throw Arguments.invalid(
          "The options idempotent.appId and idempotent.version must be given together");
    }
    write.idempotent = appId == null ? null : new Marker(appId, appVersion);
    write.commitProperties = commitProperties.isEmpty() ? null : commitProperties;
  }

  private void set(OptionValue option) {
    if (!setPlace(option)
        && !setWrite(option)
        && !setMerge(option)
        && !SPARKS_OWN.matcher(option.key()).matches()) {
      throw Arguments.invalid(
          "lance-merge has no option '"
              + option.name()
              + "'"
              + HINTS.getOrDefault(option.key(), ""));
    }
  }

  private boolean setPlace(OptionValue option) {
    switch (option.key()) {
      case "path":
        path = option.text();
        return true;
      case "versionasof":
        version = option.version();
        return true;
      case "storage.":
        storage.put(option.suffix(), option.text());
        return true;
      case "synctodisk":
        table.syncToDisk(option.flag());
        return true;
      case "cachebytes":
        table.cacheBytes(option.bytes());
        return true;
      case "automaintenance":
        table.autoMaintenance(option.flag());
        return true;
      case "stablerowids":
        table.stableRowIds(option.flag());
        return true;
      case "__partition_columns":
      case "__clustering_columns":
        throw Arguments.invalid(
            "A Lance table has no partitions; leave out partitionBy and clusterBy");
      default:
        return false;
    }
  }

  private boolean setWrite(OptionValue option) {
    switch (option.key()) {
      case "conflictretries":
        write.conflictRetries = option.integer();
        return true;
      case "retrytimeout":
        write.retryTimeoutMillis = option.millis();
        return true;
      case "parallelism":
        write.parallelism = option.integer();
        return true;
      case "memorylimit":
        write.memoryLimit = option.bytes();
        return true;
      case "tempdirectory":
        write.tempDirectory = new File(option.text()).getAbsolutePath();
        return true;
      case "maxrowsperfile":
        write.maxRowsPerFile = option.integer();
        return true;
      case "evolveschema":
        write.evolveSchema = option.flag();
        return true;
      case "ignoreextracolumns":
        write.ignoreExtraColumns = option.flag();
        return true;
      case "widentypes":
        write.widenTypes = option.flag();
        return true;
      case "expectversion":
        write.expectVersion = option.version();
        return true;
      case "idempotent.appid":
        appId = option.text();
        return true;
      case "idempotent.version":
        appVersion = option.number();
        return true;
      case "commitproperties.":
        commitProperties.put(option.suffix(), option.text());
        return true;
      default:
        return false;
    }
  }

  private boolean setMerge(OptionValue option) {
    switch (option.key()) {
      case "merge":
        statement = option.text();
        return true;
      case "mergekeys":
        merge.keys = option.names();
        return true;
      case "latestby":
        merge.latestBy = option.names();
        return true;
      case "keepcolumns":
        merge.keepColumns = option.names();
        return true;
      case "duplicatekeys":
        merge.duplicateKeys = option.constant(DuplicateKeys.class);
        return true;
      case "nullkeysmatch":
        merge.nullKeysMatch = option.flag();
        return true;
      case "skipunchanged":
        merge.skipUnchanged = option.flag();
        return true;
      case "scope":
        merge.scope = option.text();
        return true;
      case "parameter.":
        merge.parameters = merge.parameters.with(option.suffix(), option.text());
        return true;
      case "maxdeletedrows":
        merge.maxDeletedRows = option.number();
        return true;
      case "useindex":
        merge.useIndex = option.flag();
        return true;
      case "writemode":
        merge.writeMode = option.constant(WriteMode.class);
        return true;
      case "spillforretry":
        merge.spillForRetry = option.flag();
        return true;
      default:
        return false;
    }
  }

  /** These options, with some that are added or replaced. */
  public SourceOptions and(Map<String, String> more) {
    Map<String, String> all = new LinkedHashMap<>(given);
    more.forEach(
        (name, value) -> {
          all.keySet().removeIf(name::equalsIgnoreCase);
          all.put(name, value);
        });
    return new SourceOptions(all);
  }

  /** Refuses the options that belong to one call, and would change what statements mean. */
  public void checkForCatalog() {
    for (String name : given.keySet()) {
      String key = new OptionValue(name, "").key();
      if (FOR_ONE_CALL.contains(key) || FOR_KEYS.contains(key)) {
        throw Arguments.invalid(
            "The option " + name + " is for one read or write, and not for a catalog");
      }
    }
  }

  /** A write's own options, and those of its catalog that it has a use for. */
  public SourceOptions asDefaultsOf(Map<String, String> own) {
    SourceOptions all = and(own);
    Map<String, String> defaults = new LinkedHashMap<>(given);
    defaults.keySet().removeIf(name -> all.whyUnused(name) != null);
    return new SourceOptions(defaults).and(own);
  }

  /** Refuses the options that the kind of write has no use for. */
  public void checkForWrite() {
    if (statement != null && !merge.keys.isEmpty()) {
      throw Arguments.invalid("The options mergeKeys and merge contradict each other; set one");
    }
    for (String name : given.keySet()) {
      String reason = whyUnused(name);
      if (reason != null) {
        throw Arguments.invalid("The option " + name + " " + reason);
      }
    }
  }

  private @Nullable String whyUnused(String name) {
    String key = new OptionValue(name, "").key();
    if (key.equals("versionasof")) {
      return "is for reads; a write goes to the latest version";
    } else if (merge.keys.isEmpty() && FOR_KEYS.contains(key)) {
      return "needs the option mergeKeys";
    } else if (!isMerge() && FOR_ANY_MERGE.contains(key)) {
      return "needs the option mergeKeys or merge";
    } else if (statement != null && FOR_COLUMNS.contains(key)) {
      return "does not go with a MERGE statement, which names its columns";
    }
    return null;
  }

  /** The table of the option {@code path}. */
  public TableLocation location() {
    if (path == null) {
      throw Arguments.invalid("lance-merge needs one path, given to load, save or start");
    }
    return new TableLocation(path, tableOptions());
  }

  /** How a table is opened. */
  public TableOptions tableOptions() {
    return table.storageOptions(storage).build();
  }

  /** Whether a Dataset's rows are merged, and not inserted. */
  public boolean isMerge() {
    return statement != null || !merge.keys.isEmpty();
  }

  /** The option {@code merge}. */
  public @Nullable String statement() {
    return statement;
  }

  /** The option {@code versionAsOf}. */
  public @Nullable Long version() {
    return version;
  }

  /** A copy of the options that all writes have. */
  public WriteOptions writeOptions() {
    return write.copy();
  }

  /** A copy of the keys and options of a merge, without clauses. */
  public MergeSpec mergeSpec() {
    MergeSpec copy = merge.copy();
    copy.tuning = Tuning.fromSystemProperties();
    return copy;
  }
}
