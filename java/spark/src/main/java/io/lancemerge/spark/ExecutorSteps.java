package io.lancemerge.spark;

import io.lancemerge.Source;
import io.lancemerge.SourceException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.ClusterStep;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.RoundContext;
import io.lancemerge.internal.protocol.WriteOptions;
import java.io.File;
import java.io.IOException;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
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
final class ExecutorSteps {
  private static final long MIB = 1 << 20;
  private static final long BATCH_BYTES = 4 * MIB;
  private static final long MAX_CHUNK_BYTES = 32 * MIB;

  private final TaskContext task = TaskContext.get();
  private final BufferAllocator allocator = closeAtEnd(new RootAllocator());
  private final SparkCall call;
  private final ClusterCall withTaskDefaults;
  private final RoundContext context;
  private @Nullable TableHandle table;

  ExecutorSteps(SparkCall call, RoundContext context) {
    this.call = call;
    this.context = context;
    WriteOptions options = call.clusterCall().options();
    if (options.parallelism == null) {
      options.parallelism = task.cpus();
    }
    if (options.tempDirectory == null) {
      File[] folders = SparkEnv.get().blockManager().diskBlockManager().localDirs();
      options.tempDirectory = folders[task.partitionId() % folders.length].getAbsolutePath();
    }
    withTaskDefaults = call.clusterCall().withOptions(options);
  }

  /** Cuts source rows into blocks, a chunk at a time. More partitions need larger chunks. */
  OutgoingBlocks.Chunks routeSource(Iterator<InternalRow> rows, int partitions) {
    long bytes = Math.min(MAX_CHUNK_BYTES, BATCH_BYTES + partitions * MIB / 2);
    RowReader chunks = closeAtEnd(new RowReader(allocator, call.rowSchema(), rows, bytes));
    return () -> {
      if (!chunks.loadNextBatch()) {
        return null;
      }
      Source chunk = Source.batches(List.of(chunks.getVectorSchemaRoot()));
      return readBlocks(
          stream ->
              table()
                  .call(
                      chunk,
                      source ->
                          request(ClusterStep.routeSource(context, source, partitions, stream))));
    };
  }

  /** Cuts the keys of each scan into blocks, and reports the number of rows that it read. */
  OutgoingBlocks.Chunks routeTarget(Iterator<byte[]> scans, int partitions, LongConsumer scanned) {
    return () -> {
      if (!scans.hasNext()) {
        return null;
      }
      return readBlocks(
          stream -> {
            ClusterStep step = ClusterStep.routeTarget(context, scans.next(), partitions, stream);
            scanned.accept(table().call(request(step)).number("rowsScanned"));
          });
    };
  }

  /** Takes one partition's rows or blocks through the stages, and returns its prepared change. */
  byte[] runPartition(Schema schema, Iterator<InternalRow> rows) throws Exception {
    try {
      TableHandle opened = table();
      Source reader = Source.oneShot(new RowReader(allocator, schema, rows, BATCH_BYTES));
      return opened
          .call(reader, source -> request(ClusterStep.runPartition(context, source)))
          .attachments()
          .get(0);
    } catch (SourceException e) {
      // Spark must see its own failures as they are, such as a lost shuffle file.
      if (e.getCause() instanceof Error) {
        throw (Error) e.getCause();
      }
      throw e.getCause() == null ? e : (Exception) e.getCause();
    }
  }

  /** Has a step fill the stream at an address, and returns its blocks by partition. */
  private Map<Integer, byte[]> readBlocks(LongConsumer fillStream) throws IOException {
    Map<Integer, byte[]> blocks = new LinkedHashMap<>();
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      fillStream.accept(stream.memoryAddress());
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

  private Request request(ClusterStep step) {
    return Request.cluster(withTaskDefaults, step);
  }

  private TableHandle table() {
    if (table == null) {
      try {
        table = closeAtEnd(call.location().open());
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
    task.addTaskCompletionListener(close);
    return resource;
  }
}
