package io.lancemerge.spark.internal.read;

import io.lancemerge.internal.ScanReader;
import io.lancemerge.internal.protocol.ReadStep;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.ScanSpec;
import io.lancemerge.spark.internal.table.OpenTables;
import io.lancemerge.spark.internal.table.TableLocation;
import java.io.IOException;
import java.util.Objects;
import java.util.UUID;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/** In a task: reads one part of a table as columnar batches. */
final class PartReader implements PartitionReader<ColumnarBatch> {
  private final BufferAllocator allocator = new RootAllocator();
  private final ScanReader reader;
  private @Nullable ColumnarBatch batch;

  private PartReader(Factory scan, byte[] rows) {
    try (OpenTables.Lease table = scan.location.openFor(scan.id);
        ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      table
          .handle()
          .call(Request.parts(ReadStep.read(scan.spec, rows, scan.schema, stream.memoryAddress())));
      reader = new ScanReader(allocator, stream);
    }
  }

  @Override
  public boolean next() throws IOException {
    if (!reader.loadNextBatch()) {
      return false;
    }
    VectorSchemaRoot root = reader.getVectorSchemaRoot();
    ColumnVector[] columns =
        root.getFieldVectors().stream().map(BorrowedVector::new).toArray(ColumnVector[]::new);
    batch = new ColumnarBatch(columns, root.getRowCount());
    return true;
  }

  @Override
  public ColumnarBatch get() {
    return Objects.requireNonNull(batch);
  }

  @Override
  public void close() throws IOException {
    try (allocator) {
      reader.close();
    }
  }

  /** Spark closes each batch, but the reader loads the next into the same vectors. */
  private static final class BorrowedVector extends ArrowColumnVector {
    BorrowedVector(ValueVector vector) {
      super(vector);
    }

    @Override
    public void close() {}
  }

  /** The rows of one task, in a form that only the engine reads. */
  static final class Part implements InputPartition {
    private static final long serialVersionUID = 1L;

    private final byte[] rows;

    Part(byte[] rows) {
      this.rows = rows;
    }
  }

  /** What the tasks of one scan share. */
  static final class Factory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1L;

    private final UUID id = UUID.randomUUID();
    private final TableLocation location;
    private final ScanSpec spec;
    private final String schema;

    Factory(TableLocation location, ScanSpec spec, String schema) {
      this.location = location;
      this.spec = spec;
      this.schema = schema;
    }

    @Override
    public boolean supportColumnarReads(InputPartition part) {
      return true;
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition part) {
      return new PartReader(this, ((Part) part).rows);
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition part) {
      throw new UnsupportedOperationException("lance-merge reads only columnar batches");
    }
  }
}
