package io.lancemerge.internal;

import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;

/**
 * Shows events to the caller's listeners, and then lets the engine go on. A listener that throws
 * cancels the call.
 */
final class ListenerEvents {
  private final Listeners listeners;
  private final Cancellation cancellation;
  private final Replier replier;

  ListenerEvents(Listeners listeners, Cancellation cancellation, Replier replier) {
    this.listeners = listeners;
    this.cancellation = cancellation;
    this.replier = replier;
  }

  void progress(JsonObject event) {
    if (listeners.progress != null) {
      tell(
          "listener",
          () -> listeners.progress.onProgress(Access.get().progress(event, this::cancel)));
    }
    replier.reply(event, Reply.proceed());
  }

  void badRows(JsonObject event) {
    if (listeners.badRows != null) {
      for (JsonObject row : event.children("rows")) {
        tell("consumer of bad rows", () -> listeners.badRows.accept(Access.get().badRow(row)));
      }
    }
    replier.reply(event, Reply.proceed());
  }

  private void tell(String who, Runnable listener) {
    if (cancellation.reason() == null) {
      try {
        listener.run();
      } catch (Throwable e) {
        cancellation.cancel(Failures.aborted("its " + who + " threw " + e, e));
      }
    }
  }

  private void cancel() {
    cancellation.cancel(Failures.aborted("its listener asked for it", null));
  }
}
