package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs one request in the engine, answering its events on the caller's thread until it ends. */
public final class Call {
  private static final Logger LOG = LoggerFactory.getLogger(Call.class);

  /** Bounds how long an interrupt goes unnoticed. */
  private static final int POLL_MILLIS = 50;

  /** How long the end of a call waits for readers that ignore their interrupt. */
  private static final long CLOSE_WAIT_NANOS = TimeUnit.SECONDS.toNanos(10);

  private static final long INTERRUPTED_CLOSE_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
  private static final int MAX_CAUSES = 32;

  /**
   * True while a call that may be waiting for this thread is running. It is inherited, because a
   * reader or listener may do its work on a thread that it starts.
   */
  private static final InheritableThreadLocal<@Nullable AtomicBoolean> ENCLOSING =
      new InheritableThreadLocal<>();

  private final Thread caller = Thread.currentThread();
  private final long handle;
  private final @Nullable Input input;
  private final @Nullable Cluster cluster;
  private final @Nullable ProgressListener listener;
  private final Map<Long, SourceStream> streams = new HashMap<>();
  private final AtomicBoolean running = new AtomicBoolean(true);

  /** Why Java cancelled the call. The engine only knows that it was cancelled. */
  private final AtomicReference<@Nullable LanceMergeException> stopReason = new AtomicReference<>();

  private final AtomicReference<@Nullable Throwable> sourceFailure = new AtomicReference<>();
  private boolean interrupted;
  private volatile @Nullable Thread round;

  private Call(
      long handle,
      @Nullable Input input,
      @Nullable Cluster cluster,
      @Nullable ProgressListener listener) {
    this.handle = handle;
    this.input = input;
    this.cluster = cluster;
    this.listener = listener;
  }

  /** Runs a request that has no source, and returns its result. */
  public static Message run(Map<String, Object> request) {
    prepare();
    return execute(request, null, null, new Exports(), null);
  }

  /** Runs the driver's step of a call on a cluster, and returns its result. */
  static Message drive(
      Map<String, Object> request, Cluster cluster, @Nullable ProgressListener listener) {
    prepare();
    markIfNested(copyChild(request, "job"));
    return execute(request, null, cluster, new Exports(), listener);
  }

  /**
   * Runs a request with a source, and returns its result.
   *
   * @param request makes the request, less its {@code source}; if it throws, a one-shot source is
   *     closed as after any other failure
   * @param reads false if the request only looks at the source's schema
   */
  static Message run(
      Supplier<Map<String, Object>> request,
      Source source,
      boolean reads,
      @Nullable ProgressListener listener) {
    Input input = Access.get().input(Arguments.required(source, "source"));
    input.begin(reads);
    try {
      prepare();
      Map<String, Object> full = new LinkedHashMap<>(request.get());
      markIfNested(full);
      Exports borrowed = new Exports();
      try {
        Map<String, Object> description = input.describe(borrowed);
        description.putAll(Access.get().hints(source));
        (full.containsKey("step") ? copyChild(full, "step") : full).put("source", description);
      } catch (RuntimeException | Error e) {
        borrowed.close();
        throw e;
      }
      return execute(full, input, null, borrowed, listener);
    } finally {
      input.end(reads);
    }
  }

  private static void prepare() {
    if (Thread.currentThread().isInterrupted()) {
      throw Failures.interrupted(null);
    }
    Engine.load();
    EngineLog.syncLevel();
  }

  private static void markIfNested(Map<String, Object> request) {
    AtomicBoolean enclosing = ENCLOSING.get();
    if (enclosing != null && enclosing.get() && request.containsKey("options")) {
      copyChild(request, "options").put("nested", true);
    }
  }

  /** Replaces an object inside a request with a copy that may be changed. */
  private static Map<String, Object> copyChild(Map<String, Object> request, String name) {
    Map<String, Object> copy = new LinkedHashMap<>(new Message(request.get(name)).fields());
    request.put(name, copy);
    return copy;
  }

  /** Runs the call, and closes {@code borrowed} once the engine has let go of it. */
  private static Message execute(
      Map<String, Object> request,
      @Nullable Input input,
      @Nullable Cluster cluster,
      Exports borrowed,
      @Nullable ProgressListener listener) {
    Call call = null;
    AtomicBoolean enclosing = ENCLOSING.get();
    try {
      call = new Call(Native.start(Json.encode(request)), input, cluster, listener);
      ENCLOSING.set(call.running);
      return call.answerEvents();
    } finally {
      ENCLOSING.set(enclosing);
      if (call == null || call.finish()) {
        borrowed.close();
      } else {
        LOG.warn("The engine still refers to the source's batches, so their memory is not freed");
      }
    }
  }

  private Message answerEvents() {
    while (true) {
      byte[] json = Native.poll(handle, POLL_MILLIS);
      EngineLog.forward();
      noticeInterrupt(null);
      if (json == null) {
        continue;
      }
      Message event = new Message(Json.decode(json));
      switch (event.text("event")) {
        case "done":
          return event.child("result");
        case "failed":
          throw failure(event);
        case "close":
          close(event);
          break;
        default:
          answer(event);
      }
    }
  }

  private void answer(Message event) {
    String kind = event.text("event");
    if (kind.equals("progress")) {
      report(event);
    } else if (stopReason.get() != null) {
      reply(event, Json.object("reply", "failed", "message", "the call was cancelled"));
    } else if (kind.equals("round")) {
      Thread thread = new Thread(() -> runRound(event), "lance-merge-round");
      thread.setDaemon(true);
      round = thread;
      thread.start();
      if (stopReason.get() != null) {
        thread.interrupt();
      }
    } else if (kind.equals("open")) {
      SourceStream stream =
          new SourceStream(this, Objects.requireNonNull(input), event.number("partition"));
      streams.put(event.number("stream"), stream);
      stream.open(event);
    } else if (kind.equals("next")) {
      streams.get(event.number("stream")).next(event);
    } else {
      throw new IllegalStateException("The engine sent an unknown event: " + kind);
    }
  }

  /** Always replies, because the engine must learn of every part to remove its files. */
  private void runRound(Message event) {
    List<String> parts = new ArrayList<>();
    List<String> discarded = new ArrayList<>();
    Map<String, Object> reply =
        Json.object("reply", "parts", "parts", parts, "discarded", discarded);
    try {
      reply.put("rowsScanned", Objects.requireNonNull(cluster).run(event, parts, discarded));
    } catch (LanceMergeException e) {
      sourceFailure.set(e.getCause());
      // The caller's own code may have made the exception, and given it no message.
      String message = Objects.toString(e.getMessage(), e.toString());
      reply.put("failure", Json.object("kind", Failures.kindOf(e), "message", Json.lossy(message)));
    } catch (Throwable e) {
      sourceFailure.set(e);
      reply.put(
          "failure",
          Json.object("kind", "source", "message", Json.lossy("the source failed: " + e)));
    }
    reply(event, reply);
  }

  private void close(Message event) {
    SourceStream stream = streams.get(event.number("stream"));
    if (stream != null) {
      stream.close();
    }
  }

  private void report(Message event) {
    if (listener != null && stopReason.get() == null) {
      try {
        listener.onProgress(
            Access.get()
                .progress(event, () -> stop(Failures.aborted("its listener asked for it", null))));
      } catch (Throwable e) {
        stop(Failures.aborted("its listener threw " + e, e));
      }
    }
    reply(event, Json.object("reply", "proceed"));
  }

  /** Clears the flag until the call ends, so that readers can still be closed. */
  private void noticeInterrupt(@Nullable Throwable cause) {
    if (Thread.interrupted()) {
      interrupted = true;
      stop(Failures.interrupted(cause));
    }
  }

  /** Answers an event. A late answer from a reader's own thread is dropped. */
  void reply(Message event, Map<String, Object> reply) {
    if (Thread.currentThread() == caller) {
      // The reply may be the last one that the engine needs in order to commit.
      noticeInterrupt(null);
    }
    reply.put("id", event.number("id"));
    whileRunning(() -> Native.reply(handle, Json.encode(reply)));
  }

  /** Cancels the call, which then throws {@code reason} unless it has already committed. */
  void stop(LanceMergeException reason) {
    if (stopReason.compareAndSet(null, reason)) {
      whileRunning(() -> Native.cancel(handle));
      Thread thread = round;
      if (thread != null) {
        thread.interrupt();
      }
    }
  }

  /** Records what a reader or supplier threw. On the caller's thread that may be an interrupt. */
  void sourceFailed(Throwable thrown) {
    sourceFailure.compareAndSet(null, thrown);
    if (Thread.currentThread() == caller) {
      Throwable cause = thrown;
      for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
        if (cause instanceof InterruptedException) {
          caller.interrupt();
        }
        cause = cause.getCause();
      }
      noticeInterrupt(thrown);
    }
  }

  /** Other threads may find the handle gone, which the engine reports as misuse. */
  private void whileRunning(Runnable nativeCall) {
    try {
      nativeCall.run();
    } catch (IllegalStateException e) {
      if (running.get()) {
        throw e;
      }
    }
  }

  private LanceMergeException failure(Message event) {
    String kind = event.text("kind");
    String message = event.text("message");
    LanceMergeException reason = stopReason.get();
    if (reason != null && (kind.equals("aborted") || kind.equals("source"))) {
      reason.fillInStackTrace();
      return reason;
    }
    boolean writes = input != null || cluster != null;
    // A round that fails ends the call with a failure of its own kind.
    Throwable cause = cluster != null || kind.equals("source") ? sourceFailure.get() : null;
    return Failures.of(
        kind,
        writes ? Failures.withOutcome(kind, message) : message,
        cause != null ? cause : NativeCause.chain(event.optionalTexts("causes")));
  }

  /** Frees the call and its readers, and returns whether borrowed batches may be released. */
  private boolean finish() {
    running.set(false);
    try {
      Native.cancel(handle);
      closeStreams();
      boolean released = Native.finish(handle);
      EngineLog.forward();
      return released;
    } finally {
      if (interrupted) {
        caller.interrupt();
      }
    }
  }

  private void closeStreams() {
    for (SourceStream stream : streams.values()) {
      stream.abandon();
      stream.close();
    }
    long start = System.nanoTime();
    long patience = interrupted ? INTERRUPTED_CLOSE_WAIT_NANOS : CLOSE_WAIT_NANOS;
    try {
      for (SourceStream stream : streams.values()) {
        if (!stream.awaitClosed(patience - (System.nanoTime() - start))) {
          LOG.warn("A partition's reader ignores its interrupt; it is closed when it returns");
        }
      }
    } catch (InterruptedException e) {
      interrupted = true;
    }
  }
}
