package io.lancemerge.internal;

import io.lancemerge.internal.rows.RowBatches;
import java.io.IOException;
import java.util.Objects;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;

/** One pass over a source's batches, whether a user's reader or this library makes them. */
interface BatchReader extends AutoCloseable {
  /** The batch that was loaded last. Before the first, it gives the schema. */
  VectorSchemaRoot root() throws IOException;

  DictionaryProvider dictionaries();

  /** Returns false at the end. */
  boolean loadNext() throws Exception;

  static BatchReader of(ArrowReader reader) {
    Objects.requireNonNull(reader, "The supplier returned null, not a reader");
    return new BatchReader() {
      @Override
      public VectorSchemaRoot root() throws IOException {
        return reader.getVectorSchemaRoot();
      }

      @Override
      public DictionaryProvider dictionaries() {
        return reader;
      }

      @Override
      public boolean loadNext() throws IOException {
        return reader.loadNextBatch();
      }

      @Override
      public void close() throws IOException {
        reader.close();
      }
    };
  }

  static BatchReader of(RowBatches rows) {
    return new BatchReader() {
      @Override
      public VectorSchemaRoot root() {
        return rows.root();
      }

      @Override
      public DictionaryProvider dictionaries() {
        return new DictionaryProvider.MapDictionaryProvider();
      }

      @Override
      public boolean loadNext() throws Exception {
        return rows.loadNext();
      }

      @Override
      public void close() throws Exception {
        rows.close();
      }
    };
  }
}
