package io.lancemerge.conformance.driver;

import java.io.IOException;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;

/** Some columns of another reader. They must not be dictionary-encoded. */
final class ProjectedReader extends ArrowReader {
  private final ArrowReader whole;
  private final List<String> columns;

  ProjectedReader(ArrowReader whole, List<String> columns, BufferAllocator allocator) {
    super(allocator);
    this.whole = whole;
    this.columns = columns;
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    if (!whole.loadNextBatch()) {
      return false;
    }
    VectorSchemaRoot loaded = whole.getVectorSchemaRoot();
    for (FieldVector vector : getVectorSchemaRoot().getFieldVectors()) {
      loaded.getVector(vector.getName()).makeTransferPair(vector).transfer();
    }
    getVectorSchemaRoot().setRowCount(loaded.getRowCount());
    return true;
  }

  @Override
  public long bytesRead() {
    return whole.bytesRead();
  }

  @Override
  protected void closeReadSource() throws IOException {
    whole.close();
  }

  @Override
  protected Schema readSchema() throws IOException {
    Schema all = whole.getVectorSchemaRoot().getSchema();
    return new Schema(columns.stream().map(all::findField).toList());
  }
}
