package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundOutcome;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Answers each {@code round} event from a new thread, so that the caller's can go on polling. */
final class RoundEvents {
  private final Cluster cluster;
  private final Cancellation cancellation;
  private final Replier replier;
  private volatile @Nullable Throwable failureCause;

  RoundEvents(Cluster cluster, Cancellation cancellation, Replier replier) {
    this.cluster = cluster;
    this.cancellation = cancellation;
    this.replier = replier;
  }

  /** Starts the round, and returns at once. */
  void start(JsonObject event) {
    Thread thread = new Thread(() -> run(event), "lance-merge-round");
    thread.setDaemon(true);
    thread.start();
    cancellation.interruptOnCancel(thread);
  }

  /** The Java cause of the last round that failed, which the engine knows only as text. */
  @Nullable Throwable failureCause() {
    return failureCause;
  }

  /** Always replies, because the engine must learn of every result to remove its files. */
  private void run(JsonObject event) {
    RoundOutcome outcome = new RoundOutcome();
    try {
      cluster.run(new Round(event), outcome);
    } catch (LanceMergeException e) {
      failureCause = e.getCause();
      // The caller's own code may have made the exception, and given it no message.
      String message = Objects.toString(e.getMessage(), e.toString());
      outcome.fail(Failures.kindOf(e), Json.lossy(message));
    } catch (Throwable e) {
      failureCause = e;
      outcome.fail("source", Json.lossy("the source failed: " + e));
    }
    replier.reply(event, Reply.results(outcome));
  }
}
