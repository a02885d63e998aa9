package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.jspecify.annotations.Nullable;

/**
 * Answers the engine's events about one reader. All of the reader's code runs on one thread: the
 * caller's, or for a parallel source a thread that lives as long as the reader.
 */
final class SourceStream {
  private final Call call;
  private final Input input;
  private final @Nullable ExecutorService worker;

  private @Nullable Future<?> pending;
  private boolean closed;
  private @Nullable ArrowReader reader;

  SourceStream(Call call, Input input, long partition) {
    this.call = call;
    this.input = input;
    this.worker = input.isParallel() ? newWorker("lance-merge-partition-" + partition) : null;
  }

  private static ExecutorService newWorker(String name) {
    return Executors.newSingleThreadExecutor(
        task -> {
          Thread thread = new Thread(task, name);
          thread.setDaemon(true);
          return thread;
        });
  }

  void open(Message event) {
    answer(
        event,
        exports -> {
          ArrowReader opened =
              input.open((int) event.number("partition"), event.optionalTexts("columns"));
          reader = Objects.requireNonNull(opened, "The supplier returned null, not a reader");
          VectorSchemaRoot root = opened.getVectorSchemaRoot();
          return () -> Json.object("reply", "opened", "fields", exports.fields(root, opened));
        });
  }

  void next(Message event) {
    answer(
        event,
        exports -> {
          ArrowReader opened = Objects.requireNonNull(reader);
          if (!opened.loadNextBatch()) {
            return () -> Json.object("reply", "end");
          }
          VectorSchemaRoot root = opened.getVectorSchemaRoot();
          return () -> Json.object("reply", "batch", "batch", exports.batch(root, opened));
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
  void abandon() {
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
      input.close(reader);
    }
  }

  private void answer(Message event, Step step) {
    if (worker == null) {
      run(event, step);
    } else {
      pending = worker.submit(() -> run(event, step));
    }
  }

  private void run(Message event, Step step) {
    boolean exporting = false;
    try (Exports exports = new Exports()) {
      Supplier<Map<String, Object>> reply = step.read(exports);
      exporting = true;
      call.reply(event, reply.get());
    } catch (Throwable e) {
      if (exporting && e instanceof InvalidInputException) {
        call.stop((InvalidInputException) e);
      } else {
        call.sourceFailed(e);
      }
      call.reply(event, Json.object("reply", "failed", "message", Json.lossy(e.toString())));
    }
  }

  /**
   * Runs the caller's code, and returns the export of its result, which fails for other reasons.
   */
  private interface Step {
    Supplier<Map<String, Object>> read(Exports exports) throws Exception;
  }
}
