package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Reply;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.jspecify.annotations.Nullable;

/**
 * Answers the engine's events about one reader. All of the reader's code runs on one thread: the
 * caller's, or for a parallel source a thread that lives as long as the reader.
 */
final class OpenReader {
  private final SourceAdapter source;
  private final Cancellation cancellation;
  private final Replier replier;
  private final Consumer<Throwable> onFailure;
  private final @Nullable ExecutorService worker;

  private @Nullable Future<?> pending;
  private boolean closed;
  private @Nullable BatchReader reader;

  /** {@code onFailure} gets what the reader or its supplier throws, on the thread that ran it. */
  OpenReader(
      SourceAdapter source,
      long partition,
      Cancellation cancellation,
      Replier replier,
      Consumer<Throwable> onFailure) {
    this.source = source;
    this.cancellation = cancellation;
    this.replier = replier;
    this.onFailure = onFailure;
    this.worker = source.isParallel() ? newWorker("lance-merge-partition-" + partition) : null;
  }

  private static ExecutorService newWorker(String name) {
    return Executors.newSingleThreadExecutor(
        task -> {
          Thread thread = new Thread(task, name);
          thread.setDaemon(true);
          return thread;
        });
  }

  void open(JsonObject event) {
    answer(
        event,
        exports -> {
          BatchReader opened = source.open(event);
          reader = opened;
          VectorSchemaRoot root = opened.root();
          return () -> Reply.opened(exports.fields(root, opened.dictionaries()));
        });
  }

  void next(JsonObject event) {
    answer(
        event,
        exports -> {
          BatchReader opened = Objects.requireNonNull(reader);
          if (!opened.loadNext()) {
            return Reply::end;
          }
          VectorSchemaRoot root = opened.root();
          return () -> Reply.batch(exports.batch(root, opened.dictionaries()));
        });
  }

  /** Closes the reader once any read in progress has returned. */
  void close() {
    if (closed) {
      return;
    }
    closed = true;
    if (worker == null) {
      closeReader();
    } else {
      worker.execute(this::closeReader);
      worker.shutdown();
    }
  }

  /** Interrupts a read whose answer nobody is waiting for any more. */
  void interruptRead() {
    if (pending != null) {
      pending.cancel(true);
    }
  }

  /** Waits for {@link #close} to take effect, and returns whether it has. */
  boolean awaitClosed(long nanos) throws InterruptedException {
    return worker == null || worker.awaitTermination(nanos, TimeUnit.NANOSECONDS);
  }

  private void closeReader() {
    if (reader != null) {
      source.close(reader);
    }
  }

  private void answer(JsonObject event, ReaderAction action) {
    if (worker == null) {
      run(event, action);
    } else {
      pending = worker.submit(() -> run(event, action));
    }
  }

  private void run(JsonObject event, ReaderAction action) {
    boolean exporting = false;
    try (Exports exports = new Exports()) {
      Supplier<Reply> reply = action.read(exports);
      exporting = true;
      replier.reply(event, reply.get());
    } catch (Throwable e) {
      if ((exporting || source.makesBatches()) && e instanceof InvalidInputException) {
        cancellation.cancel((InvalidInputException) e);
      } else {
        onFailure.accept(e);
      }
      replier.reply(event, Reply.failed(Json.lossy(e.toString())));
    }
  }

  /**
   * Runs the caller's code. The supplier that it returns exports the Arrow data, so that invalid
   * data can be told from a reader that throws.
   */
  private interface ReaderAction {
    Supplier<Reply> read(Exports exports) throws Exception;
  }
}
