package io.lancemerge.spark.internal.cluster;

import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VarBinaryVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Hands blocks to the engine, each as a batch with one binary value. */
final class BlockReader extends ArrowReader {
  private static final Schema SCHEMA =
      new Schema(List.of(Field.nullable("block", ArrowType.Binary.INSTANCE)));

  private final Iterator<byte[]> blocks;
  private long bytesRead;

  BlockReader(BufferAllocator allocator, Iterator<byte[]> blocks) {
    super(allocator);
    this.blocks = blocks;
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    if (!blocks.hasNext()) {
      return false;
    }
    byte[] block = blocks.next();
    VarBinaryVector vector = (VarBinaryVector) getVectorSchemaRoot().getVector(0);
    vector.allocateNew(block.length, 1);
    vector.set(0, block);
    getVectorSchemaRoot().setRowCount(1);
    bytesRead += block.length;
    return true;
  }

  @Override
  public long bytesRead() {
    return bytesRead;
  }

  @Override
  protected void closeReadSource() {}

  @Override
  protected Schema readSchema() {
    return SCHEMA;
  }
}
