package io.lancemerge.spark.internal.cluster;

import io.lancemerge.Source;
import io.lancemerge.SourceException;
import io.lancemerge.internal.Call;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.ClusterStep;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.RoundContext;
import io.lancemerge.internal.protocol.WriteOptions;
import io.lancemerge.spark.internal.compat.Scala;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.util.LongAccumulator;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The engine's steps inside one Spark task. What they use is freed when the task ends. */
final class ExecutorSteps {
  private static final long MIB = 1 << 20;
  private static final long MOST_CUT_BYTES = 32 * MIB;

  private final TaskContext task = TaskContext.get();
  private final BufferAllocator allocator = closeAtEnd(new RootAllocator());
  private final SparkCall call;
  private final ClusterCall withTaskDefaults;
  private final RoundContext context;
  private @Nullable TableHandle table;

  ExecutorSteps(SparkCall call, RoundContext context) {
    this.call = call;
    this.context = context;
    WriteOptions options = call.request.options();
    if (options.parallelism == null) {
      options.parallelism = task.cpus();
    }
    if (options.tempDirectory == null) {
      File[] folders = SparkEnv.get().blockManager().diskBlockManager().localDirs();
      options.tempDirectory = folders[task.partitionId() % folders.length].getAbsolutePath();
    }
    withTaskDefaults = call.request.withOptions(options);
  }

  VectorSchemaRoot newBatch(Schema schema) {
    return closeAtEnd(VectorSchemaRoot.create(schema, allocator));
  }

  /** A block of a batch's rows, and then one of these columns if there are any. */
  List<byte[]> toBlocks(VectorSchemaRoot batch, List<Long> keyColumns) {
    Source rows = Source.batches(List.of(batch));
    return Call.run(rows, source -> request(ClusterStep.toBlocks(source, keyColumns)))
        .attachments();
  }

  /** The rows of a scan that have one of the keys. */
  byte[] probe(List<byte[]> keys, byte[] scan, LongAccumulator scanned) {
    return scanning(ClusterStep.probe(context, keys, scan), scanned).get(0);
  }

  /** Cuts the source's blocks, some at a time. More partitions need more at once. */
  Iterator<List<byte[]>> routeSource(Iterator<byte[]> blocks, int partitions) {
    long mostBytes = Math.min(MOST_CUT_BYTES, partitions * MIB / 2);
    return Pull.of(
        () -> {
          List<byte[]> some = new ArrayList<>();
          for (long bytes = 0; bytes < mostBytes && blocks.hasNext(); ) {
            some.add(blocks.next());
            bytes += some.get(some.size() - 1).length;
          }
          ClusterStep step = ClusterStep.routeSource(context, some, partitions);
          return some.isEmpty() ? null : List.of(table().call(request(step)).attachments());
        });
  }

  /** Cuts the keys of each scan. */
  Iterator<List<byte[]>> routeTarget(
      Iterator<byte[]> scans, int partitions, LongAccumulator scanned) {
    return Pull.flatMap(
        scans,
        scan -> List.of(scanning(ClusterStep.routeTarget(context, scan, partitions), scanned)));
  }

  /** Cuts the blocks that a partition of a merge has left. */
  Iterator<List<byte[]>> routeRemainder(Iterator<byte[]> blocks, byte[] cuts) {
    int sender = task.partitionId();
    return Pull.flatMap(
        blocks,
        block ->
            List.of(
                Call.run(request(ClusterStep.routeRemainder(block, cuts, sender))).attachments()));
  }

  private List<byte[]> scanning(ClusterStep step, LongAccumulator scanned) {
    JsonObject result = table().call(request(step));
    scanned.add(result.number("rowsScanned"));
    return result.attachments();
  }

  /** Takes one partition's blocks through the stages, and returns its result. */
  byte[] runPartition(Iterator<byte[]> blocks, @Nullable String spool) {
    try {
      TableHandle opened = table();
      Source reader = Source.oneShot(new BlockReader(allocator, blocks));
      return opened
          .call(reader, source -> request(ClusterStep.runPartition(context, source, spool)))
          .attachments()
          .get(0);
    } catch (SourceException e) {
      // Spark must see its own failures as they are, such as a lost shuffle file.
      throw Scala.rethrow(e.getCause() == null ? e : e.getCause());
    }
  }

  /** Runs one partition of a merge, and gives its result and then the blocks of its remainder. */
  Iterator<Tuple2<long[], byte[]>> merge(Iterator<byte[]> blocks) throws IOException {
    Path spool =
        Files.createTempFile(
            Path.of(withTaskDefaults.options().tempDirectory), "lance-merge-", null);
    this.<Closeable>closeAtEnd(() -> Files.deleteIfExists(spool));
    byte[] result = runPartition(blocks, spool.toString());
    DataInputStream remainder = closeAtEnd(new DataInputStream(Files.newInputStream(spool)));
    return Pull.concat(
        List.of(HeldEntry.of(HeldEntry.RESULT, result)).iterator(),
        Pull.of(
            () ->
                remainder.available() == 0
                    ? null
                    : List.of(HeldEntry.ofRows(remainder.readNBytes(remainder.readInt()), 0))));
  }

  private Request request(ClusterStep step) {
    return Request.cluster(withTaskDefaults, step);
  }

  private TableHandle table() {
    if (table == null) {
      table = closeAtEnd(call.location.openFor(call.id)).handle();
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
