package io.lancemerge;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.fuzz.Layouts;
import io.lancemerge.fuzz.RawBatch;
import io.lancemerge.fuzz.RawVector;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.LargeVarCharVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Vectors that claim more than their buffers hold. */
class DamagedVectorTest extends TableFixture {
  private static final Field TEXT = Field.nullable("odd name", ArrowType.Utf8.INSTANCE);
  private static final DictionaryEncoding ENCODING = new DictionaryEncoding(1, false, null);

  static Stream<Field> layouts() {
    List<Field> fields = new ArrayList<>();
    Layouts.leaves().forEach(type -> fields.add(Field.nullable(TEXT.getName(), type)));
    fields.addAll(nestedText().toList());
    return fields.stream();
  }

  static Stream<Field> nestedText() {
    Field inList = Layouts.nestings().get("LIST").apply(TEXT);
    return Layouts.nestings().values().stream().flatMap(nest -> Stream.of(TEXT, inList).map(nest));
  }

  static Stream<Field> withPointers() {
    return layouts().filter(field -> field.toString().matches(".*(Utf8|: (Large)?Binary).*"));
  }

  private RawBatch batch(Field field) {
    return closeLater(new RawBatch(field, allocator));
  }

  private void assertRefused(Source source, String... phrases) {
    assertFails(
            InvalidInputException.class, () -> upsert().ignoreExtraColumns(true).execute(source))
        .hasMessageContaining("'odd name'")
        .hasMessageContainingAll(phrases);
  }

  @ParameterizedTest
  @MethodSource("layouts")
  void buffersOfTheExactSizeAreEnoughAndOneByteLessIsRefused(Field field) {
    List<RawVector> parts = batch(field).parts();
    for (int part = 0; part < parts.size(); part++) {
      for (int buffer = 0; buffer < parts.get(part).buffers.size(); buffer++) {
        RawBatch damaged = batch(field);
        damaged.parts().get(part).resize(buffer, parts.get(part).buffers.get(buffer).length - 1);

        assertRefused(damaged.asBatches(), "is not valid Arrow data");
        assertRefused(Source.oneShot(damaged.asReader()), "is not valid Arrow data");
      }
    }

    assertThat(upsert().ignoreExtraColumns(true).dryRun(batch(field).asBatches()).numInsertedRows())
        .isEqualTo(RawBatch.ROWS);
  }

  @ParameterizedTest
  @MethodSource("nestedText")
  void lastOffsetIsCheckedAtEveryDepth(Field field) {
    RawBatch batch = batch(field);
    RawVector text = batch.parts().get(batch.parts().size() - 1);
    text.overwrite(1, text.length * Integer.BYTES, Integer.BYTES, 4096);

    assertRefused(batch.asBatches(), "last offset is 4096");
  }

  @ParameterizedTest
  @MethodSource("nestedText")
  void childThatIsShorterThanItsParentNeedsIsRefused(Field field) {
    RawBatch batch = batch(field);
    batch.parts().get(batch.parts().size() - 1).length = 0;

    assertRefused(batch.asBatches(), "is not valid Arrow data");
  }

  /** The buffers that point into others: offsets, sizes, views, indices, type ids and run ends. */
  @ParameterizedTest
  @MethodSource("withPointers")
  void pointerInAnEarlierRowIsCheckedToo(Field field) {
    List<RawVector> parts = batch(field).parts();
    for (int part = 0; part < parts.size(); part++) {
      for (int buffer : parts.get(part).pointerBuffers()) {
        for (long pointer : new long[] {-2, 0x7f7f7f7f}) {
          RawBatch damaged = batch(field);
          RawVector vector = damaged.parts().get(part);
          vector.overwrite(buffer, vector.buffers.get(buffer).length / 16 * 8, 4, pointer);

          assertRefused(damaged.asBatches(), "is not valid Arrow data");
          assertRefused(Source.oneShot(damaged.asReader()), "is not valid Arrow data");
        }
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {-1, 4096, 100_000_000})
  void lastOffsetIsCheckedInEveryKindOfSource(int offset) {
    RawBatch batch = batch(TEXT);
    batch.parts().get(0).overwrite(1, RawBatch.ROWS * Integer.BYTES, Integer.BYTES, offset);
    Source projectable =
        Source.projectable(new Schema(List.of(ID, TEXT)), columns -> batch.asReader());

    for (Source source :
        List.of(
            batch.asBatches(),
            Source.oneShot(batch.asReader()),
            Source.rescannable(batch::asReader),
            Source.partitioned(List.of(batch::asReader, batch::asReader)),
            projectable)) {
      assertFails(
              InvalidInputException.class, () -> table.insert().evolveSchema(true).execute(source))
          .hasMessageContainingAll("'odd name'", "last offset is " + offset, "162 bytes");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {4096, 100_000_000})
  void damagedIpcStreamIsRefused(int offset) throws IOException {
    for (Field field : List.of(TEXT, Layouts.nestings().get("DICTIONARY").apply(TEXT))) {
      RawBatch batch = batch(field);
      String stream = new String(batch.asStream(), ISO_8859_1);
      RawVector text = batch.parts().get(batch.parts().size() - 1);
      String offsets = new String(text.buffers.get(1), ISO_8859_1);
      text.overwrite(1, RawBatch.ROWS * Integer.BYTES, Integer.BYTES, offset);
      byte[] damaged =
          stream.replace(offsets, new String(text.buffers.get(1), ISO_8859_1)).getBytes(ISO_8859_1);

      assertRefused(
          Source.oneShot(new ArrowStreamReader(new ByteArrayInputStream(damaged), allocator)),
          "last offset is " + offset);
    }
  }

  @Test
  void vectorThatIsNarrowerThanItsFieldIsRefused() {
    IntVector narrow = new IntVector(Field.nullable(TEXT.getName(), ID.getType()), allocator);
    narrow.setSafe(0, 1);

    assertRefused(Source.batches(List.of(withId(narrow))), "IntVector cannot hold");
  }

  @Test
  void vectorWithWiderOffsetsThanItsFieldIsRefused() {
    LargeVarCharVector wide = new LargeVarCharVector(TEXT, allocator);
    wide.setSafe(0, new byte[] {'a'});

    assertRefused(Source.batches(List.of(withId(wide))), "LargeVarCharVector cannot hold Utf8");
  }

  @Test
  void nameThatTheCInterfaceWouldCutOffIsRefused() {
    Field child = Field.nullable("a\0b", ID.getType());
    Field struct = Layouts.field(TEXT.getName(), ArrowType.Struct.INSTANCE, List.of(child));

    assertRefused(batch(struct).asBatches(), "NUL character");
  }

  @Test
  void freedBufferIsRefused() {
    VarCharVector text = new VarCharVector(TEXT, allocator);
    text.setSafe(0, new byte[] {'a'});
    VectorSchemaRoot root = VectorSchemaRoot.of(text);
    root.setRowCount(1);
    text.getDataBuffer().close();

    assertRefused(Source.batches(List.of(root)), "data buffer has been freed");
    text.getValidityBuffer().close();
    text.getOffsetBuffer().close();
  }

  @Test
  void dictionaryThatIsEncodedWithItselfIsRefused() {
    Field field =
        Layouts.encoded(Field.nullable(TEXT.getName(), ENCODING.getIndexType()), ENCODING);
    FieldVector indices = field.createVector(allocator);
    MapDictionaryProvider itself = new MapDictionaryProvider(new Dictionary(indices, ENCODING));

    assertRefused(Source.batches(List.of(withId(indices)), itself), "encoded with itself");
  }

  @Test
  void dictionaryIndicesMustBeIntegers() {
    FieldVector indices = Layouts.encoded(TEXT, ENCODING).createVector(allocator);
    Dictionary words = new Dictionary(closeLater(TEXT.createVector(allocator)), ENCODING);

    assertRefused(
        Source.batches(List.of(withId(indices)), new MapDictionaryProvider(words)),
        "integer indices");
  }

  private VectorSchemaRoot withId(FieldVector vector) {
    VectorSchemaRoot root = closeLater(VectorSchemaRoot.of(ID.createVector(allocator), vector));
    root.setRowCount(1);
    return root;
  }
}
