package io.lancemerge.conformance.driver;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowFileReader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;

/** The Arrow files through which the driver takes and gives rows. */
final class ArrowFiles {
  private ArrowFiles() {}

  /** A name that ends in .arrows stands for the stream format, whose dictionaries may change. */
  static ArrowReader open(Path file, BufferAllocator allocator) throws IOException {
    FileChannel channel = FileChannel.open(file);
    return file.toString().endsWith(".arrows")
        ? new ArrowStreamReader(channel, allocator)
        : new ArrowFileReader(channel, allocator);
  }

  static Schema schema(Path file, BufferAllocator allocator) throws IOException {
    try (ArrowReader reader = open(file, allocator)) {
      return reader.getVectorSchemaRoot().getSchema();
    }
  }

  /** A root that keeps the buffers of another, which its reader is about to replace. */
  static VectorSchemaRoot retain(VectorSchemaRoot root) {
    VectorSchemaRoot kept =
        VectorSchemaRoot.create(root.getSchema(), root.getVector(0).getAllocator());
    try (ArrowRecordBatch batch = new VectorUnloader(root).getRecordBatch()) {
      new VectorLoader(kept).load(batch);
    }
    return kept;
  }

  /** Writes the reader's rows in the stream format, and closes it. */
  static void write(ArrowReader reader, Path file) throws IOException {
    try (reader;
        ArrowStreamWriter writer =
            new ArrowStreamWriter(
                reader.getVectorSchemaRoot(), reader, Files.newOutputStream(file))) {
      while (reader.loadNextBatch()) {
        writer.writeBatch();
      }
    }
  }
}
