package io.lancemerge;

import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;

/** A reader whose batches come from a lambda, and which counts how it was used. */
class TestReader extends ArrowReader {
  final AtomicInteger loads = new AtomicInteger();
  final AtomicInteger closes = new AtomicInteger();

  private final Schema schema;
  private final Batches batches;

  TestReader(BufferAllocator allocator, Schema schema, Batches batches) {
    super(allocator);
    this.schema = schema;
    this.batches = batches;
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    try {
      return batches.load(getVectorSchemaRoot(), loads.getAndIncrement());
    } catch (IOException | RuntimeException e) {
      throw e;
    } catch (Exception e) {
      throw new IOException(e);
    }
  }

  @Override
  public long bytesRead() {
    return 0;
  }

  @Override
  protected void closeReadSource() throws IOException {
    closes.incrementAndGet();
  }

  @Override
  protected Schema readSchema() {
    return schema;
  }

  interface Batches {
    /** Fills the root with the batch of this index, or returns false at the end. */
    boolean load(VectorSchemaRoot root, int index) throws Exception;
  }
}
