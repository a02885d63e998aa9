package io.lancemerge.internal;

import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;

/** Sends the replies of one call, from any thread. One that comes after the call is dropped. */
@FunctionalInterface
interface Replier {
  void reply(JsonObject event, Reply reply);
}
