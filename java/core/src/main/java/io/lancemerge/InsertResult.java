package io.lancemerge;

import io.lancemerge.internal.protocol.JsonObject;

/** What an insert did. */
public final class InsertResult extends WriteResult {
  InsertResult(JsonObject counts) {
    super(counts);
  }

  @Override
  public String toString() {
    return describe("");
  }
}
