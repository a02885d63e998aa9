package io.lancemerge;

import io.lancemerge.internal.Message;

/** What an insert did. */
public final class InsertResult extends WriteResult {
  InsertResult(Message counts) {
    super(counts);
  }

  @Override
  public String toString() {
    return describe("");
  }
}
