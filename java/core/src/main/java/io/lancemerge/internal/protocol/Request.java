package io.lancemerge.internal.protocol;

import java.util.List;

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

  /** Starts a call that asks for a table's credentials, until that table is no longer in use. */
  static Request credentials() {
    return withoutFields("credentials");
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

  /** Asks for the state in an application's marker. */
  static Request lastState(String appId) {
    return json -> json.put("op", "lastState").put("appId", appId);
  }

  /** Asks for the table's commits. */
  static Request history() {
    return withoutFields("history");
  }

  /** Commits an earlier version again. */
  static Request restore(long version) {
    return json -> json.put("op", "restore").put("version", version);
  }

  /** Rewrites the files that hold deleted values. */
  static Request purgeDeleted() {
    return withoutFields("purgeDeleted");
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
  static Request scan(ScanSpec scan, long stream) {
    return json -> scan.writeTo(json.put("op", "scan").put("stream", stream));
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

  /** Runs one step of a read in parts. */
  static Request parts(ReadStep step) {
    return json -> json.put("op", "parts").put("step", step);
  }

  /** Undoes the table's creation, unless something has been committed since. */
  static Request removeIfNew() {
    return withoutFields("removeIfNew");
  }

  /** Makes the engine panic, for tests of the boundary. */
  static Request panic() {
    return withoutFields("panic");
  }

  private static Request withoutFields(String operation) {
    return json -> json.put("op", operation);
  }

  /** This request to open or create a table, with the handle of its {@link #credentials} call. */
  default Request withCredentials(long call) {
    return json -> writeTo(json.put("credentials", call));
  }

  /** This request for an open table, which all need but {@link #open} and {@link #create}. */
  default Request forTable(long handle) {
    return json -> writeTo(json.put("table", handle));
  }
}
