package io.lancemerge.internal.protocol;

import java.io.Serializable;

/** The version of an application's data that an idempotent call commits. Immutable. */
public final class Marker implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final String appId;
  private final long version;

  /** The version is the application's own, and not one of the table. */
  public Marker(String appId, long version) {
    this.appId = appId;
    this.version = version;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("appId", appId).put("version", version);
  }
}
