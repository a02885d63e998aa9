package io.lancemerge.internal;

import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import io.lancemerge.internal.protocol.Request;
import org.jspecify.annotations.Nullable;

/** The handle of a call in the engine. Any thread may reply or cancel, even after the call. */
final class NativeCall {
  private final long handle;
  private volatile boolean finished;

  private NativeCall(long handle) {
    this.handle = handle;
  }

  /** Starts a call, which the caller must {@link #finish}. */
  static NativeCall start(Request request) {
    return new NativeCall(Native.start(Json.encodeMessage(request)));
  }

  /** The number by which another request names this call. */
  long handle() {
    return handle;
  }

  /** The next event, or null if none comes in time. It also passes on the engine's log. */
  @Nullable JsonObject poll(int millis) {
    byte[][] event = Native.poll(handle, millis);
    EngineLog.forward();
    return event == null ? null : Json.decodeMessage(event);
  }

  /** Answers an event. The engine has copied any Arrow data when this returns. */
  void reply(long eventId, Reply reply) {
    unlessFinished(() -> Native.reply(handle, Json.encodeMessage(reply.forEvent(eventId))));
  }

  /** Asks the engine to stop. The call still ends with an event. */
  void cancel() {
    unlessFinished(() -> Native.cancel(handle));
  }

  /** Frees the handle, and returns whether the engine has let go of all borrowed batches. */
  boolean finish() {
    finished = true;
    boolean released = Native.finish(handle);
    EngineLog.forward();
    return released;
  }

  /** Another thread may find the handle freed, which the engine reports as misuse. */
  private void unlessFinished(Runnable nativeMethod) {
    try {
      nativeMethod.run();
    } catch (IllegalStateException e) {
      if (!finished) {
        throw e;
      }
    }
  }
}
