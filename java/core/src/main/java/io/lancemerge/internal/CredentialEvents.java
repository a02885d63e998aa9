package io.lancemerge.internal;

import io.lancemerge.SourceException;
import io.lancemerge.StorageException;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import io.lancemerge.internal.protocol.Request;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Answers the engine's requests for one table's credentials. It has a thread of its own, because
 * the caller's may be inside a reader, a listener or a scan's stream. The engine ends that thread's
 * call once the table is closed and its last call and scan have ended.
 */
final class CredentialEvents {
  private static final int POLL_MILLIS = 60_000;
  private static final String FAILED = "the credentials supplier failed: ";

  private final Supplier<Map<String, String>> supplier;
  private volatile @Nullable Throwable lastFailure;

  CredentialEvents(Supplier<Map<String, String>> supplier) {
    this.supplier = supplier;
  }

  /** Runs a request that opens the table, and returns its result. */
  JsonObject open(Request request) {
    Call.prepareEngine();
    NativeCall call = NativeCall.start(Request.credentials());
    try {
      Thread thread = new Thread(() -> serve(call), "lance-merge-credentials");
      thread.setDaemon(true);
      thread.start();
      return explaining(() -> Call.run(request.withCredentials(call.handle())));
    } catch (RuntimeException | Error e) {
      call.cancel();
      throw e;
    }
  }

  /** Runs a call. If the supplier makes it fail, what the supplier threw becomes the cause. */
  JsonObject explaining(Supplier<JsonObject> call) {
    try {
      return call.get();
    } catch (StorageException | SourceException e) {
      Throwable cause = lastFailure;
      String message = String.valueOf(e.getMessage());
      if (cause == null || !message.contains(FAILED)) {
        throw e;
      }
      throw Failures.of(Failures.kindOf(e), message, cause);
    }
  }

  private void serve(NativeCall call) {
    try {
      while (true) {
        JsonObject event = call.poll(POLL_MILLIS);
        if (event != null) {
          if (!event.text("event").equals("credentials")) {
            return;
          }
          answer(call, event.number("id"));
        }
      }
    } finally {
      call.finish();
    }
  }

  private void answer(NativeCall call, long id) {
    try {
      call.reply(id, Reply.credentials(checked(supplier.get())));
    } catch (Throwable e) {
      lastFailure = e;
      call.reply(id, Reply.failed(Json.lossy(FAILED + e)));
    } finally {
      // A supplier may leave the flag set, which would fail its every later wait.
      Thread.interrupted();
    }
  }

  private static Map<String, String> checked(@Nullable Map<String, String> options) {
    if (options == null) {
      throw new NullPointerException("it returned null");
    }
    options.forEach(
        (key, value) -> {
          if (key == null || value == null) {
            throw new NullPointerException(
                key == null ? "it returned a null key" : "it returned null for " + key);
          }
        });
    return options;
  }
}
