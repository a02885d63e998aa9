package io.lancemerge.fuzz;

import io.lancemerge.Source;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** A batch of {@code id} and one more column, as {@link RawVector}s. It owns what it loads. */
public final class RawBatch implements AutoCloseable {
  /** Enough for a second byte of validity. */
  public static final int ROWS = 9;

  private final BufferAllocator allocator;
  private final RawVector id = new RawVector(Layouts.ID, ROWS);
  private final RawVector column;
  private final Map<DictionaryEncoding, RawVector> dictionaries = new LinkedHashMap<>();
  private final List<FieldVector> loaded = new ArrayList<>();

  /**
   * Takes a field in the form that a stream's schema has, where a dictionary has its values' type.
   */
  public RawBatch(Field field, BufferAllocator allocator) {
    this.allocator = allocator;
    column = new RawVector(withIndices(field), ROWS);
    id.buffers.set(1, RawVector.numbers(ROWS, Long.BYTES, row -> 100 + row));
  }

  private Field withIndices(Field field) {
    List<Field> children = field.getChildren().stream().map(this::withIndices).toList();
    DictionaryEncoding encoding = field.getDictionary();
    if (encoding == null) {
      return new Field(field.getName(), field.getFieldType(), children);
    }
    dictionaries.put(
        encoding, new RawVector(Layouts.field("values", field.getType(), children), ROWS));
    return Layouts.encoded(Field.nullable(field.getName(), encoding.getIndexType()), encoding);
  }

  /** The column's vectors at every depth, and those of its dictionaries. */
  public List<RawVector> parts() {
    return Stream.concat(Stream.of(column), dictionaries.values().stream())
        .flatMap(RawVector::tree)
        .toList();
  }

  public Source asBatches() {
    return Source.batches(List.of(loadRoot()), loadDictionaries());
  }

  public ArrowReader asReader() {
    VectorSchemaRoot root = loadRoot();
    DictionaryProvider provider = loadDictionaries();
    return new ArrowReader(allocator) {
      private int loads;

      @Override
      public boolean loadNextBatch() {
        return loads++ == 0;
      }

      @Override
      public VectorSchemaRoot getVectorSchemaRoot() {
        return root;
      }

      @Override
      public Dictionary lookup(long dictionary) {
        return provider.lookup(dictionary);
      }

      @Override
      public long bytesRead() {
        return 0;
      }

      @Override
      protected void closeReadSource() {}

      @Override
      protected Schema readSchema() {
        return root.getSchema();
      }
    };
  }

  /** The bytes of an IPC stream. The batch must be undamaged. */
  public byte[] asStream() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ArrowStreamWriter writer = new ArrowStreamWriter(loadRoot(), loadDictionaries(), bytes)) {
      writer.writeBatch();
    }
    return bytes.toByteArray();
  }

  private VectorSchemaRoot loadRoot() {
    List<FieldVector> vectors = List.of(load(id), load(column));
    return new VectorSchemaRoot(List.of(id.field, column.field), vectors, ROWS);
  }

  private DictionaryProvider loadDictionaries() {
    DictionaryProvider.MapDictionaryProvider provider =
        new DictionaryProvider.MapDictionaryProvider();
    dictionaries.forEach((encoding, raw) -> provider.put(new Dictionary(load(raw), encoding)));
    return provider;
  }

  private synchronized FieldVector load(RawVector raw) {
    FieldVector vector = raw.field.createVector(allocator);
    loaded.add(vector);
    raw.loadInto(vector, allocator);
    return vector;
  }

  @Override
  public synchronized void close() {
    loaded.forEach(FieldVector::close);
  }
}
