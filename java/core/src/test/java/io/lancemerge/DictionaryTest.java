package io.lancemerge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DictionaryTest extends TableFixture {
  private static final DictionaryEncoding ENCODING = new DictionaryEncoding(7, false, null);
  private static final Field CODE =
      new Field("name", new FieldType(true, ENCODING.getIndexType(), ENCODING), null);

  private LanceTable names;
  private VarCharVector words;
  private DictionaryProvider dictionaries;

  @BeforeEach
  void createDictionary() {
    names = create("names", new Schema(List.of(ID, NAME)));
    words = closeLater(new VarCharVector("words", allocator));
    dictionaries = new DictionaryProvider.MapDictionaryProvider(new Dictionary(words, ENCODING));
  }

  /** One row, which refers to the second word of a dictionary that is overwritten in place. */
  private VectorSchemaRoot encode(VectorSchemaRoot root, long id, String word) {
    words.reset();
    words.setSafe(0, "unused".getBytes(UTF_8));
    words.setSafe(1, word.getBytes(UTF_8));
    words.setValueCount(2);
    ((BigIntVector) root.getVector(0)).setSafe(0, id);
    ((IntVector) root.getVector(1)).setSafe(0, 1);
    root.setRowCount(1);
    return root;
  }

  @Test
  void batchesAreDecodedWithTheirProvider() {
    upsert(names).execute(Source.batches(List.of(encode(root(ID, CODE), 1, "one")), dictionaries));

    assertThat(rows(names.scan())).containsExactly("1:one");
  }

  @Test
  void batchesWithoutTheirProviderAreRefused() {
    List<VectorSchemaRoot> source = List.of(encode(root(ID, CODE), 1, "one"));

    assertFails(InvalidInputException.class, () -> upsert(names).execute(source))
        .hasMessageContainingAll("'name'", "dictionary 7", "Source.batches");
  }

  @Test
  void indexOutsideTheDictionaryIsRefused() {
    VectorSchemaRoot root = encode(root(ID, CODE), 1, "one");
    ((IntVector) root.getVector(1)).set(0, 1000);

    assertFails(
        InvalidInputException.class,
        () -> upsert(names).execute(Source.batches(List.of(root), dictionaries)));
  }

  @Test
  void readersDictionaryMayChangeBetweenBatches() {
    upsert(names).execute(encodedReader(dictionaries));

    assertThat(rows(names.scan())).containsExactlyInAnyOrder("0:word0", "1:word1", "2:word2");
  }

  @Test
  void readerWithoutItsDictionaryIsRefused() {
    ArrowReader reader = encodedReader(new DictionaryProvider.MapDictionaryProvider());

    assertFails(InvalidInputException.class, () -> upsert(names).execute(reader))
        .hasMessageContaining("dictionary 7");
  }

  private ArrowReader encodedReader(DictionaryProvider provider) {
    VectorSchemaRoot root = root(ID, CODE);
    TestReader.Batches batches = (out, i) -> encode(out, i, "word" + i) != null && i < 3;
    return new TestReader(allocator, root.getSchema(), batches) {
      @Override
      public VectorSchemaRoot getVectorSchemaRoot() {
        return root;
      }

      @Override
      public Dictionary lookup(long id) {
        return provider.lookup(id);
      }
    };
  }
}
