package io.lancemerge.internal.protocol;

import java.util.List;
import java.util.Map;

/** Java's answer to an event. There is one factory for each kind. */
public interface Reply extends JsonWritable {
  /** A reader is open, and has the columns of the {@code ArrowSchema}s at these addresses. */
  static Reply opened(List<Long> fields) {
    return json -> json.put("reply", "opened").put("fields", fields);
  }

  /** A reader's next batch, which the engine copies. */
  static Reply batch(ExportedBatch batch) {
    return json -> json.put("reply", "batch").put("batch", batch);
  }

  /** A reader has no more batches. */
  static Reply end() {
    return json -> json.put("reply", "end");
  }

  /** A listener has seen an event. */
  static Reply proceed() {
    return json -> json.put("reply", "proceed");
  }

  /** The storage options that a supplier has given. */
  static Reply credentials(Map<String, String> options) {
    return json -> json.put("reply", "credentials").put("options", options);
  }

  /** Java cannot do what the event asks. */
  static Reply failed(String message) {
    return json -> json.put("reply", "failed").put("message", message);
  }

  /** A round has ended, with or without a failure. */
  static Reply results(RoundOutcome outcome) {
    return json -> outcome.writeTo(json.put("reply", "results"));
  }

  /** This reply, for the event with that id. */
  default Reply forEvent(long id) {
    return json -> writeTo(json.put("id", id));
  }
}
