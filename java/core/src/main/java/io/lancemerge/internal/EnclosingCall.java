package io.lancemerge.internal;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Marks the current thread as inside a call. A write that a reader or listener starts must not wait
 * for the commit lock, since the call that is waiting for it may hold that lock.
 */
final class EnclosingCall implements AutoCloseable {
  /** Inherited, because a reader or listener may do its work on a thread that it starts. */
  private static final InheritableThreadLocal<@Nullable AtomicBoolean> INNERMOST =
      new InheritableThreadLocal<>();

  private final @Nullable AtomicBoolean outer = INNERMOST.get();
  private final AtomicBoolean running = new AtomicBoolean(true);

  private EnclosingCall() {}

  /** Marks this thread, and the threads that it starts, until the result is closed. */
  static EnclosingCall enter() {
    EnclosingCall call = new EnclosingCall();
    INNERMOST.set(call.running);
    return call;
  }

  /** Whether a call that may be waiting for this thread is running. */
  static boolean isRunning() {
    AtomicBoolean running = INNERMOST.get();
    return running != null && running.get();
  }

  @Override
  public void close() {
    running.set(false);
    INNERMOST.set(outer);
  }
}
