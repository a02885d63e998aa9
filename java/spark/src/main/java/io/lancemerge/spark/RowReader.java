package io.lancemerge.spark;

import java.io.IOException;
import java.util.Iterator;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.util.SizeEstimator;
import org.jspecify.annotations.Nullable;

/** Reads Spark's rows as Arrow batches of about one size in bytes. */
final class RowReader extends ArrowReader {
  private final Schema schema;
  private final Iterator<InternalRow> rows;
  private final long batchBytes;
  private @Nullable ArrowWriter writer;
  private long bytesRead;

  RowReader(BufferAllocator allocator, Schema schema, Iterator<InternalRow> rows, long batchBytes) {
    super(allocator);
    this.schema = schema;
    this.rows = rows;
    this.batchBytes = batchBytes;
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    if (!rows.hasNext()) {
      return false;
    }
    if (writer == null) {
      writer = ArrowWriter.create(getVectorSchemaRoot());
    } else {
      writer.reset();
    }
    long full = bytesRead + batchBytes;
    while (bytesRead < full && rows.hasNext()) {
      InternalRow row = rows.next();
      writer.write(row);
      bytesRead +=
          row instanceof UnsafeRow
              ? ((UnsafeRow) row).getSizeInBytes()
              : SizeEstimator.estimate(row);
    }
    writer.finish();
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
    return schema;
  }
}
