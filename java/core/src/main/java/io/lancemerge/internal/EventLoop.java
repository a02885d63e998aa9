package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Polls for a call's events on the caller's thread, and hands each to the class that answers it.
 */
final class EventLoop implements AutoCloseable {
  /** Bounds how long an interrupt goes unnoticed. */
  private static final int POLL_MILLIS = 50;

  private final NativeCall call;
  private final Cancellation cancellation;
  private final ListenerEvents listeners;
  private final @Nullable ReaderEvents readers;
  private final @Nullable RoundEvents rounds;

  EventLoop(
      NativeCall call,
      Cancellation cancellation,
      @Nullable SourceAdapter source,
      @Nullable Cluster cluster,
      Listeners listeners) {
    this.call = call;
    this.cancellation = cancellation;
    this.listeners = new ListenerEvents(listeners, cancellation, this::reply);
    readers = source == null ? null : new ReaderEvents(source, cancellation, this::reply);
    rounds = cluster == null ? null : new RoundEvents(cluster, cancellation, this::reply);
  }

  /** Answers events until the call ends, and returns its result or throws its failure. */
  JsonObject awaitResult() {
    while (true) {
      JsonObject event = call.poll(POLL_MILLIS);
      cancellation.checkInterrupt(null);
      if (event == null) {
        continue;
      }
      String name = event.text("event");
      switch (name) {
        case "done":
          return event.child("result");
        case "failed":
          throw failure(event);
        case "progress":
          listeners.progress(event);
          break;
        case "badRows":
          listeners.badRows(event);
          break;
        case "open":
          unlessCancelled(event, Objects.requireNonNull(readers)::open);
          break;
        case "next":
          unlessCancelled(event, Objects.requireNonNull(readers)::next);
          break;
        case "close":
          Objects.requireNonNull(readers).close(event);
          break;
        case "round":
          unlessCancelled(event, Objects.requireNonNull(rounds)::start);
          break;
        default:
          throw new IllegalStateException("The engine sent an unknown event: " + name);
      }
    }
  }

  private void unlessCancelled(JsonObject event, Consumer<JsonObject> answer) {
    if (cancellation.reason() == null) {
      answer.accept(event);
    } else {
      reply(event, Reply.failed("the call was cancelled"));
    }
  }

  private void reply(JsonObject event, Reply reply) {
    // The reply may be the last one that the engine needs in order to commit.
    cancellation.checkInterrupt(null);
    call.reply(event.number("id"), reply);
  }

  /** The exception for a {@code failed} event, with what only Java knows of its cause. */
  private LanceMergeException failure(JsonObject event) {
    String kind = event.text("kind");
    LanceMergeException reason = cancellation.reason();
    if (reason != null && (kind.equals("aborted") || kind.equals("source"))) {
      reason.fillInStackTrace();
      return reason;
    }
    Throwable cause = null;
    if (rounds != null) {
      cause = rounds.failureCause();
    } else if (readers != null && kind.equals("source")) {
      cause = readers.firstFailure();
    }
    boolean writes = readers != null || rounds != null;
    String message = event.text("message");
    return Failures.of(event, writes ? Failures.withOutcome(kind, message) : message, cause);
  }

  /** Stops whatever still runs, and closes the readers. */
  @Override
  public void close() {
    call.cancel();
    if (readers != null) {
      readers.closeAll();
    }
  }
}
