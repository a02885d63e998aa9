package io.lancemerge.internal.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** One step of a read whose parts go to many processes. A null version is the latest. */
public interface ReadStep extends JsonWritable {
  /** Asks for a version's number and schema. */
  static ReadStep describe(@Nullable Long version) {
    return json -> json.put("name", "describe").put("version", version);
  }

  /** Cuts some rows of a version, or all, into parts for reading these columns. */
  static ReadStep split(
      @Nullable Long version,
      byte @Nullable [] rows,
      List<String> columns,
      long mostBytes,
      int tasks) {
    return json -> {
      if (rows != null) {
        json.attach(rows);
      }
      json.put("name", "split")
          .put("version", version)
          .put("columns", columns)
          .put("mostBytes", mostBytes)
          .put("tasks", tasks);
    };
  }

  /**
   * Fills the empty {@code ArrowArrayStream} at the address {@code stream} with a part's rows, in
   * the types of an encoded schema. A field after those of the scan's columns gets the addresses.
   */
  static ReadStep read(ScanSpec scan, byte[] part, String schema, long stream) {
    return json ->
        scan.writeTo(
            json.put("name", "read").attach(part).put("schema", schema).put("stream", stream));
  }
}
