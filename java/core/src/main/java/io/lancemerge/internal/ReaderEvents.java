package io.lancemerge.internal;

import io.lancemerge.internal.protocol.JsonObject;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the readers that the engine has opened in one call, and passes each its events. */
final class ReaderEvents {
  private static final Logger LOG = LoggerFactory.getLogger(ReaderEvents.class);

  /** How long the end of a call waits for readers that ignore their interrupt. */
  private static final long CLOSE_WAIT_NANOS = TimeUnit.SECONDS.toNanos(10);

  private static final long INTERRUPTED_CLOSE_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private final SourceAdapter source;
  private final Cancellation cancellation;
  private final Replier replier;
  private final Map<Long, OpenReader> readers = new HashMap<>();
  private final AtomicReference<@Nullable Throwable> firstFailure = new AtomicReference<>();

  ReaderEvents(SourceAdapter source, Cancellation cancellation, Replier replier) {
    this.source = source;
    this.cancellation = cancellation;
    this.replier = replier;
  }

  void open(JsonObject event) {
    OpenReader reader =
        new OpenReader(
            source, event.number("partition"), cancellation, replier, this::recordFailure);
    readers.put(event.number("stream"), reader);
    reader.open(event);
  }

  void next(JsonObject event) {
    readers.get(event.number("stream")).next(event);
  }

  /** A reader is unknown if the call was cancelled before it was opened. */
  void close(JsonObject event) {
    OpenReader reader = readers.get(event.number("stream"));
    if (reader != null) {
      reader.close();
    }
  }

  /** The first thing that a reader or a supplier threw. */
  @Nullable Throwable firstFailure() {
    return firstFailure.get();
  }

  /** Interrupts and closes the readers that are still open, and waits a limited time for that. */
  void closeAll() {
    for (OpenReader reader : readers.values()) {
      reader.interruptRead();
      reader.close();
    }
    long start = System.nanoTime();
    long limit = cancellation.wasInterrupted() ? INTERRUPTED_CLOSE_WAIT_NANOS : CLOSE_WAIT_NANOS;
    try {
      for (OpenReader reader : readers.values()) {
        if (!reader.awaitClosed(limit - (System.nanoTime() - start))) {
          LOG.warn("A partition's reader ignores its interrupt; it is closed when it returns");
        }
      }
    } catch (InterruptedException e) {
      cancellation.checkInterrupt(e);
    }
  }

  private void recordFailure(Throwable thrown) {
    firstFailure.compareAndSet(null, thrown);
    cancellation.checkInterrupt(thrown);
  }
}
