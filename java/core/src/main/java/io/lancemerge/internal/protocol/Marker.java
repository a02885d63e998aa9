package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The version of an application's data that an idempotent call commits. Immutable. */
public final class Marker implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final String appId;
  private final long version;
  private final @Nullable Map<String, String> state;

  /** The version is the application's own, and not one of the table. */
  public Marker(String appId, long version) {
    this(appId, version, null);
  }

  /** With a state, which the caller must not change afterwards. */
  public Marker(String appId, long version, @Nullable Map<String, String> state) {
    this.appId = appId;
    this.version = version;
    this.state = state;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("appId", appId).put("version", version).put("state", state);
  }
}
