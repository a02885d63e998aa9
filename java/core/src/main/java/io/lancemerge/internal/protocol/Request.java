package io.lancemerge.internal.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a call asks of the engine. There is one factory for each operation. */
public interface Request extends JsonWritable {
  /** Opens a table. */
  static Request open(String uri, OpenOptions options) {
    return json -> json.put("op", "open").put("uri", uri).put("options", options);
  }

  /** Creates a table with an encoded schema, and opens it. */
  static Request create(String uri, String schema, OpenOptions options) {
    return json ->
        json.put("op", "create").put("uri", uri).put("schema", schema).put("options", options);
  }

  /** As {@link #create}, but opens a table that is already there. */
  static Request openOrCreate(String uri, String schema, OpenOptions options) {
    return json -> create(uri, schema, options).writeTo(json.put("orOpen", true));
  }

  /** Asks for the number of the latest version. */
  static Request version() {
    return withoutFields("version");
  }

  /** Asks for the number of rows. */
  static Request countRows() {
    return withoutFields("countRows");
  }

  /** Asks for the encoded schema. */
  static Request schema() {
    return withoutFields("schema");
  }

  /** Asks for the version in an application's marker. */
  static Request lastCommitted(String appId) {
    return json -> json.put("op", "lastCommitted").put("appId", appId);
  }

  /** Indexes key columns. */
  static Request createIndex(List<String> keys) {
    return json -> json.put("op", "createIndex").put("keys", keys);
  }

  /** Compacts the table. */
  static Request compact() {
    return withoutFields("compact");
  }

  /** Brings the indices up to date. */
  static Request optimizeIndices() {
    return withoutFields("optimizeIndices");
  }

  /** Removes old versions. */
  static Request cleanup(long olderThanMillis) {
    return json -> json.put("op", "cleanup").put("olderThanMillis", olderThanMillis);
  }

  /** Fills the empty {@code ArrowArrayStream} at the address {@code stream} with rows. */
  static Request scan(
      @Nullable List<String> columns,
      @Nullable String filter,
      @Nullable Long version,
      @Nullable Long limit,
      long stream) {
    return json ->
        json.put("op", "scan")
            .put("columns", columns)
            .put("filter", filter)
            .put("version", version)
            .put("limit", limit)
            .put("stream", stream);
  }

  /** Appends a source's rows, or replaces the table's rows with them. */
  static Request insert(SourceSpec source, WriteOptions options, boolean overwrite) {
    return json ->
        json.put("op", "insert")
            .put("source", source)
            .put("options", options)
            .put("overwrite", overwrite);
  }

  /** Runs, counts or explains a merge. */
  static Request merge(SourceSpec source, WriteOptions options, MergeSpec merge, MergeMode mode) {
    return json ->
        json.put("op", "merge")
            .put("source", source)
            .put("options", options)
            .put("merge", merge)
            .put("mode", mode.wireName);
  }

  /** Runs one step of a call on a cluster. */
  static Request cluster(ClusterCall call, ClusterStep step) {
    return json -> json.put("op", "cluster").put("call", call).put("step", step);
  }

  /** Makes the engine panic, for tests of the boundary. */
  static Request panic() {
    return withoutFields("panic");
  }

  private static Request withoutFields(String operation) {
    return json -> json.put("op", operation);
  }

  /** This request for an open table, which all need but {@link #open} and {@link #create}. */
  default Request forTable(long handle) {
    return json -> writeTo(json.put("table", handle));
  }
}
