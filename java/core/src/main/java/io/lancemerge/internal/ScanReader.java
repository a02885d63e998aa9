package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Reads a stream that the engine has filled. Unlike Arrow's own reader, it gives a failure its
 * type, and never frees the stream while another thread is reading it.
 */
public final class ScanReader extends ArrowReader {
  private final ArrowReader stream;
  private @Nullable IOException failure;
  private boolean closed;

  /** Takes over the stream. */
  public ScanReader(BufferAllocator allocator, ArrowArrayStream filled) {
    super(allocator);
    stream = Data.importArrayStream(allocator, filled);
  }

  /** The schema of a scan that is started with an allocator of this library's. */
  public static Schema schema(Function<BufferAllocator, ScanReader> start) {
    try (BufferAllocator allocator = new RootAllocator();
        ScanReader scan = start.apply(allocator)) {
      return scan.readSchema();
    } catch (IOException e) {
      throw unchecked(e);
    }
  }

  /** Shows each batch of such a scan to an action. An interrupt ends it. */
  public static void forEach(
      Function<BufferAllocator, ScanReader> start,
      BiConsumer<VectorSchemaRoot, DictionaryProvider> action) {
    try (BufferAllocator allocator = new RootAllocator();
        ScanReader scan = start.apply(allocator)) {
      while (scan.loadNextBatch()) {
        if (Thread.currentThread().isInterrupted()) {
          throw Failures.interrupted(null);
        }
        action.accept(scan.getVectorSchemaRoot(), scan);
      }
    } catch (IOException e) {
      throw unchecked(e);
    }
  }

  private static LanceMergeException unchecked(IOException failure) {
    return failure.getCause() instanceof LanceMergeException
        ? (LanceMergeException) failure.getCause()
        : new LanceMergeException("The scan failed: " + failure, failure);
  }

  @Override
  public synchronized boolean loadNextBatch() throws IOException {
    if (closed) {
      throw new IllegalStateException("The scan is closed");
    }
    if (failure != null) {
      // To read on would pass over rows, or look like the end of the table.
      throw new IOException(failure.getMessage(), failure.getCause());
    }
    try {
      return stream.loadNextBatch();
    } catch (IOException e) {
      failure = Failures.ofStream(e);
      throw failure;
    } catch (RuntimeException | Error e) {
      failure = new IOException("The scan has lost a batch: " + e, e);
      throw e;
    } finally {
      EngineLog.forward();
    }
  }

  @Override
  public synchronized VectorSchemaRoot getVectorSchemaRoot() throws IOException {
    return stream.getVectorSchemaRoot();
  }

  @Override
  public synchronized Map<Long, Dictionary> getDictionaryVectors() throws IOException {
    return stream.getDictionaryVectors();
  }

  @Override
  public synchronized Dictionary lookup(long id) {
    return stream.lookup(id);
  }

  @Override
  public synchronized Set<Long> getDictionaryIds() {
    return stream.getDictionaryIds();
  }

  @Override
  public long bytesRead() {
    return stream.bytesRead();
  }

  @Override
  public synchronized void close(boolean closeReadSource) throws IOException {
    if (!closed) {
      closed = closeReadSource;
      stream.close(closeReadSource);
    }
  }

  @Override
  protected void closeReadSource() throws IOException {
    close(true);
  }

  @Override
  protected Schema readSchema() throws IOException {
    return getVectorSchemaRoot().getSchema();
  }
}
