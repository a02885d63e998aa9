package io.lancemerge.spark;

import io.lancemerge.LanceMergeException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Queue;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * What one map task sends: its blocks, and at the end a completion record for every partition.
 * After a permanent failure it sends no such records, so that no partition starts to write.
 */
final class OutgoingBlocks implements Iterator<Tuple2<long[], byte[]>> {
  /** Makes the blocks of one side of a merge. A chunk is the rows that are routed in one step. */
  interface Chunks {
    /** The next chunk's blocks by partition, or null at the end. */
    @Nullable Map<Integer, byte[]> next() throws IOException;
  }

  private final int mapTask = TaskContext.getPartitionId();
  private final Queue<Tuple2<long[], byte[]>> ready = new ArrayDeque<>();
  private final Chunks chunks;
  private final int partitions;
  private final PermanentFailures failures;
  private long chunk;
  private long digest;
  private boolean ended;

  OutgoingBlocks(Chunks chunks, int partitions, PermanentFailures failures) {
    this.chunks = chunks;
    this.partitions = partitions;
    this.failures = failures;
  }

  @Override
  public boolean hasNext() {
    while (ready.isEmpty() && !ended) {
      try {
        fill();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      } catch (LanceMergeException e) {
        failures.reportOrThrow(e);
        ended = true;
      }
    }
    return !ready.isEmpty();
  }

  @Override
  public Tuple2<long[], byte[]> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return ready.remove();
  }

  private void fill() throws IOException {
    Map<Integer, byte[]> blocks = chunks.next();
    if (blocks == null) {
      ended = true;
      for (int partition = 0; partition < partitions; partition++) {
        ready.add(new Tuple2<>(ShuffleKey.ofCompletion(partition, mapTask, digest), new byte[0]));
      }
      return;
    }
    blocks.forEach(
        (partition, block) -> {
          digest = XXH64.hashUnsafeBytes(block, Platform.BYTE_ARRAY_OFFSET, block.length, digest);
          ready.add(new Tuple2<>(ShuffleKey.ofBlock(partition, mapTask, chunk), block));
        });
    chunk++;
  }
}
