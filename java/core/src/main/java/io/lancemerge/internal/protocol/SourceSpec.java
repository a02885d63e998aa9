package io.lancemerge.internal.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** A source as a request describes it. There is one factory for each kind. */
public interface SourceSpec extends JsonWritable {
  /** Batches that the engine borrows until the call is finished. */
  static SourceSpec batches(List<ExportedBatch> batches) {
    return json -> json.put("kind", "batches").put("batches", batches);
  }

  /** Readers that the engine may open any number of times. */
  static SourceSpec rescannable(int partitions) {
    return json -> json.put("kind", "rescannable").put("partitions", partitions);
  }

  /** A reader that the engine opens with some columns of an encoded schema. */
  static SourceSpec projectable(String schema) {
    return json -> json.put("kind", "projectable").put("schema", schema);
  }

  /**
   * Java's rows, whose reader is shown the table's schema. If {@code ordered}, two passes can be
   * expected to give them in one order.
   */
  static SourceSpec rows(boolean ordered) {
    return json -> json.put("kind", "rows").put("ordered", ordered);
  }

  /** A reader that the engine opens once. */
  static SourceSpec oneShot() {
    return json -> json.put("kind", "oneShot");
  }

  /** Parquet files or folders. */
  static SourceSpec parquet(List<String> paths) {
    return json -> json.put("kind", "parquet").put("paths", paths);
  }

  /** Arrow IPC files or folders. */
  static SourceSpec arrowFiles(List<String> paths) {
    return json -> json.put("kind", "arrowFiles").put("paths", paths);
  }

  /** Another Lance table. */
  static SourceSpec lance(String uri) {
    return json -> json.put("kind", "lance").put("uri", uri);
  }

  /** This source after these steps, whose SQL has these parameters. */
  default SourceSpec withSteps(List<SourceStep> steps, Parameters parameters) {
    return json ->
        writeTo(
            json.put("steps", steps.isEmpty() ? null : steps)
                .put("parameters", parameters.unlessEmpty()));
  }

  /** This source with an estimate of its rows, or with none for null. */
  default SourceSpec withRowCount(@Nullable Long rows) {
    return json -> writeTo(json.put("rowCount", rows));
  }
}
