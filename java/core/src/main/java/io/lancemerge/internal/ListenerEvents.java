package io.lancemerge.internal;

import io.lancemerge.ProgressListener;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import org.jspecify.annotations.Nullable;

/** Shows {@code progress} events to the caller's listener, which may cancel the call. */
final class ProgressEvents {
  private final @Nullable ProgressListener listener;
  private final Cancellation cancellation;
  private final Replier replier;

  ProgressEvents(@Nullable ProgressListener listener, Cancellation cancellation, Replier replier) {
    this.listener = listener;
    this.cancellation = cancellation;
    this.replier = replier;
  }

  /**
   * Calls the listener, and then lets the engine go on. A listener that throws cancels the call.
   */
  void report(JsonObject event) {
    if (listener != null && cancellation.reason() == null) {
      try {
        listener.onProgress(Access.get().progress(event, this::cancel));
      } catch (Throwable e) {
        cancellation.cancel(Failures.aborted("its listener threw " + e, e));
      }
    }
    replier.reply(event, Reply.proceed());
  }

  private void cancel() {
    cancellation.cancel(Failures.aborted("its listener asked for it", null));
  }
}
