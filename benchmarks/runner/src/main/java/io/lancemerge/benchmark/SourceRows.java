package io.lancemerge.benchmark;

import io.lancemerge.Source;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;

/** A job's source rows, loaded ahead of the clock unless the job reads them from their file. */
final class SourceRows implements AutoCloseable {
  private final BufferAllocator allocator;
  private final List<VectorSchemaRoot> batches = new ArrayList<>();

  SourceRows(BufferAllocator allocator) {
    this.allocator = allocator;
  }

  /** Replaces the rows of the job before. */
  void load(Job job) throws IOException {
    close();
    if (job.source() == null || job.delivery().startsWith("file")) {
      return;
    }
    try (ArrowReader reader = open(job)) {
      while (reader.loadNextBatch()) {
        VectorSchemaRoot read = reader.getVectorSchemaRoot();
        VectorSchemaRoot kept = VectorSchemaRoot.create(read.getSchema(), allocator);
        batches.add(kept);
        try (ArrowRecordBatch buffers = new VectorUnloader(read).getRecordBatch()) {
          new VectorLoader(kept).load(buffers);
        }
      }
    }
  }

  /** Returns a source for each call of one run. */
  List<Source> sources(Job job) throws IOException {
    if (job.feed()) {
      return batches.stream().map(batch -> Source.batches(List.of(batch))).toList();
    }
    return List.of(
        switch (job.delivery()) {
          case "batches" -> Source.batches(batches);
          case "stream" -> Source.oneShot(new BatchReader());
          case "fileStream" -> Source.oneShot(open(job));
          case "fileSupplier" -> Source.rescannable(() -> open(job));
          default -> throw new IllegalArgumentException("Unknown delivery " + job.delivery());
        });
  }

  @Override
  public void close() {
    batches.forEach(VectorSchemaRoot::close);
    batches.clear();
  }

  private ArrowReader open(Job job) throws IOException {
    return new ArrowStreamReader(FileChannel.open(Path.of(job.source())), allocator);
  }

  /** Streams the loaded batches without copying them. */
  private final class BatchReader extends ArrowReader {
    private final Iterator<VectorSchemaRoot> remaining = batches.iterator();

    BatchReader() {
      super(SourceRows.this.allocator);
    }

    @Override
    public boolean loadNextBatch() throws IOException {
      prepareLoadNextBatch();
      if (!remaining.hasNext()) {
        return false;
      }
      loadRecordBatch(new VectorUnloader(remaining.next()).getRecordBatch());
      return true;
    }

    @Override
    public long bytesRead() {
      return 0;
    }

    @Override
    protected void closeReadSource() {}

    @Override
    protected Schema readSchema() {
      return batches.get(0).getSchema();
    }
  }
}
