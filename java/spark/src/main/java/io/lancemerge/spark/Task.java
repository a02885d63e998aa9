package io.lancemerge.spark;

import io.lancemerge.DuplicateKeyException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceMergeException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.Source;
import io.lancemerge.SourceException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.UnsupportedTableException;
import io.lancemerge.internal.Json;
import io.lancemerge.internal.Message;
import io.lancemerge.internal.TableHandle;
import java.io.File;
import java.io.IOException;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.LargeVarBinaryVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** The engine's steps inside one Spark task. What they use is freed when the task ends. */
final class Task {
  private static final long MIB = 1 << 20;
  private static final long BATCH_BYTES = 4 * MIB;
  private static final long MAX_CHUNK_BYTES = 32 * MIB;

  private final TaskContext context = TaskContext.get();
  private final BufferAllocator allocator = closeAtEnd(new RootAllocator());
  private final Job job;
  private final Map<String, Object> description;
  private final Map<String, Object> pin;
  private @Nullable TableHandle table;

  Task(Job job, Map<String, Object> pin) {
    this.job = job;
    this.pin = pin;
    File[] scratch = SparkEnv.get().blockManager().diskBlockManager().localDirs();
    Map<String, Object> options =
        Json.object(
            "parallelism", context.cpus(),
            "tempDirectory", scratch[context.partitionId() % scratch.length].getAbsolutePath());
    description = job.describe();
    options.putAll(new Message(description.get("options")).fields());
    description.put("options", options);
  }

  /**
   * Whether another attempt at the running task would fail in the same way. A task reports such a
   * failure and succeeds, because Spark would run it again if it threw.
   */
  static boolean isFinal(LanceMergeException failure) {
    boolean killed = TaskContext.get().isInterrupted() || Thread.currentThread().isInterrupted();
    return !killed
        && (failure instanceof InvalidInputException
            || failure instanceof DuplicateKeyException
            || failure instanceof MergeAbortedException
            || failure instanceof UnsupportedTableException);
  }

  /** Cuts source rows into blocks, a chunk at a time. More partitions need larger chunks. */
  Outbox.Chunks routeSource(Iterator<InternalRow> rows, int partitions) {
    long bytes = Math.min(MAX_CHUNK_BYTES, BATCH_BYTES + partitions * MIB / 2);
    RowReader chunks = closeAtEnd(new RowReader(allocator, job.rowSchema(), rows, bytes));
    return () -> {
      if (!chunks.loadNextBatch()) {
        return null;
      }
      Source chunk = Source.batches(List.of(chunks.getVectorSchemaRoot()));
      return route(
          "routeSource", partitions, step -> table().call("cluster", request(step), chunk, null));
    };
  }

  /** Cuts the keys of each group of fragments into blocks, and reports the rows that it read. */
  Outbox.Chunks routeTarget(Iterator<List<Long>> groups, int partitions, Consumer<Long> scanned) {
    return () ->
        !groups.hasNext()
            ? null
            : route(
                "routeTarget",
                partitions,
                step -> {
                  step.put("fragments", groups.next());
                  scanned.accept(table().call("cluster", request(step)).number("rowsScanned"));
                });
  }

  /** Writes one partition's files from its rows or blocks, and returns its part. */
  String runPart(Schema schema, Iterator<InternalRow> rows) throws Exception {
    Map<String, Object> request = request(Json.object("name", "runPart"));
    try {
      TableHandle opened = table();
      Source source = Source.oneShot(new RowReader(allocator, schema, rows, BATCH_BYTES));
      return opened.call("cluster", request, source, null).text("part");
    } catch (SourceException e) {
      // Spark must see its own failures as they are, such as a lost shuffle file.
      if (e.getCause() instanceof Error) {
        throw (Error) e.getCause();
      }
      throw e.getCause() == null ? e : (Exception) e.getCause();
    }
  }

  private Map<Integer, byte[]> route(
      String name, int partitions, Consumer<Map<String, Object>> call) throws IOException {
    Map<Integer, byte[]> blocks = new LinkedHashMap<>();
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      call.accept(
          Json.object("name", name, "partitions", partitions, "stream", stream.memoryAddress()));
      try (ArrowReader reader = Data.importArrayStream(allocator, stream)) {
        while (reader.loadNextBatch()) {
          VectorSchemaRoot root = reader.getVectorSchemaRoot();
          IntVector partition = (IntVector) root.getVector("partition");
          LargeVarBinaryVector block = (LargeVarBinaryVector) root.getVector("block");
          for (int row = 0; row < root.getRowCount(); row++) {
            blocks.put(partition.get(row), block.get(row));
          }
        }
      }
    }
    return blocks;
  }

  private Map<String, Object> request(Map<String, Object> step) {
    step.put("pin", pin);
    return Map.of("job", description, "step", step);
  }

  private TableHandle table() {
    if (table == null) {
      try {
        table = closeAtEnd(job.location().open());
      } catch (TableNotFoundException e) {
        throw new TableNotFoundException(
            ("Executor " + SparkEnv.get().executorId() + " cannot find the table that the driver")
                + (" opened. It must be on storage that they share: " + e.getMessage()),
            e);
      }
    }
    return table;
  }

  /** Spark calls these listeners last to first, so the allocator outlives its buffers. */
  private <T extends AutoCloseable> T closeAtEnd(T resource) {
    TaskCompletionListener close =
        ended -> {
          try {
            resource.close();
          } catch (Exception e) {
            throw new IllegalStateException(e);
          }
        };
    context.addTaskCompletionListener(close);
    return resource;
  }
}
