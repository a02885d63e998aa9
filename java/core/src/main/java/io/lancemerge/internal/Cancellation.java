package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Cancels a call from Java and remembers why, since the engine only learns that it was cancelled.
 * It is made on the caller's thread, and takes an interrupt of that thread as a reason to cancel.
 */
final class Cancellation {
  private static final int MAX_CAUSES = 32;

  private final Thread caller = Thread.currentThread();
  private final NativeCall call;
  private final AtomicReference<@Nullable LanceMergeException> reason = new AtomicReference<>();
  private volatile @Nullable Thread roundThread;
  private boolean callerInterrupted;

  Cancellation(NativeCall call) {
    this.call = call;
  }

  /** Cancels the call, which then throws the first reason given, unless it has committed. */
  void cancel(LanceMergeException why) {
    if (reason.compareAndSet(null, why)) {
      call.cancel();
      Thread thread = roundThread;
      if (thread != null) {
        thread.interrupt();
      }
    }
  }

  /** Null unless the call was cancelled. */
  @Nullable LanceMergeException reason() {
    return reason.get();
  }

  /** Has a cancel, whether past or future, interrupt the started thread of the current round. */
  void interruptOnCancel(Thread thread) {
    roundThread = thread;
    if (reason() != null) {
      thread.interrupt();
    }
  }

  /**
   * On the caller's thread, cancels the call if that thread is interrupted. Its flag then stays
   * clear until {@link #restoreInterrupt}, so that readers can still be closed.
   *
   * @param thrown what a reader has just thrown, if anything; an {@code InterruptedException} among
   *     its causes counts as an interrupt
   */
  void checkInterrupt(@Nullable Throwable thrown) {
    if (Thread.currentThread() == caller && (Thread.interrupted() || isFromInterrupt(thrown))) {
      callerInterrupted = true;
      cancel(Failures.interrupted(thrown));
    }
  }

  /** Whether {@link #checkInterrupt} has found an interrupt. */
  boolean wasInterrupted() {
    return callerInterrupted;
  }

  /** Sets the caller's interrupt flag again if it was cleared. */
  void restoreInterrupt() {
    if (callerInterrupted) {
      caller.interrupt();
    }
  }

  private static boolean isFromInterrupt(@Nullable Throwable thrown) {
    Throwable cause = thrown;
    for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
      if (cause instanceof InterruptedException) {
        return true;
      }
      cause = cause.getCause();
    }
    return false;
  }
}
