package io.lancemerge.internal;

import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.SourceSpec;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs one request from its start to its end, on the caller's thread. However the call ends, its
 * readers are closed, and its borrowed batches are released once the engine has let go of them.
 */
public final class Call {
  private static final Logger LOG = LoggerFactory.getLogger(Call.class);

  private Call() {}

  /** Runs a request that has no source, and returns its result. */
  public static JsonObject run(Request request) {
    prepareEngine();
    return execute(request, new Exports(), null, null, Listeners.NONE);
  }

  /** Runs a request that reads a source and needs no table, and returns its result. */
  public static JsonObject run(Source source, Function<SourceSpec, Request> request) {
    return run(request, source, true, Listeners.NONE);
  }

  /** Runs the driver's step of a call on a cluster, and returns its result. */
  static JsonObject drive(Request request, Cluster cluster, @Nullable ProgressListener listener) {
    prepareEngine();
    return execute(request, new Exports(), null, cluster, new Listeners(listener, null));
  }

  /**
   * Runs a request with a source, and returns its result.
   *
   * @param request makes the request; if it throws, a one-shot source is closed as after any other
   *     failure
   * @param readsRows false if the request only looks at the source's schema
   */
  static JsonObject run(
      Function<SourceSpec, Request> request,
      Source source,
      boolean readsRows,
      Listeners listeners) {
    SourceAdapter adapter = Access.get().adapter(Arguments.required(source, "source"));
    adapter.begin(readsRows);
    try {
      prepareEngine();
      Exports borrowed = new Exports();
      Request complete;
      try {
        Long hint = Access.get().rowCount(source);
        SourceSpec spec = Access.get().withSteps(source, adapter.describe(borrowed));
        complete = request.apply(spec.withRowCount(hint == null ? adapter.rowCount() : hint));
      } catch (RuntimeException | Error e) {
        borrowed.close();
        throw e;
      }
      return execute(complete, borrowed, adapter.forCall(), null, listeners);
    } finally {
      adapter.end(readsRows);
    }
  }

  static void prepareEngine() {
    if (Thread.currentThread().isInterrupted()) {
      throw Failures.interrupted(null);
    }
    EngineSetup.load();
    EngineLog.syncLevel();
  }

  private static JsonObject execute(
      Request request,
      Exports borrowed,
      @Nullable SourceAdapter source,
      @Nullable Cluster cluster,
      Listeners listeners) {
    NativeCall call;
    try {
      call = NativeCall.start(request);
    } catch (RuntimeException | Error e) {
      borrowed.close();
      throw e;
    }
    Cancellation cancellation = new Cancellation(call);
    try (EventLoop events = new EventLoop(call, cancellation, source, cluster, listeners);
        EnclosingCall enclosing = EnclosingCall.enter()) {
      return events.awaitResult();
    } finally {
      try {
        finish(call, borrowed);
      } finally {
        cancellation.restoreInterrupt();
      }
    }
  }

  private static void finish(NativeCall call, Exports borrowed) {
    if (call.finish()) {
      borrowed.close();
    } else {
      LOG.warn("The engine still refers to the source's batches, so their memory is not freed");
    }
  }
}
