package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.Map;

/** What the tasks of one round must agree on. Java passes it on from the driver, unread. */
public final class RoundContext implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final Map<String, Object> fields;

  RoundContext(JsonObject received) {
    fields = received.fields();
  }

  @Override
  public void writeTo(Fields json) {
    fields.forEach(json::put);
  }
}
