package io.lancemerge.conformance.cases;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.LargeListVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.util.Text;

/** Reads Arrow data into plain Java values that compare with {@code equals}. */
public final class Cells {
  private Cells() {}

  /** Reads every row, then closes the reader. */
  public static List<List<Object>> read(ArrowReader reader) {
    try (reader) {
      List<List<Object>> rows = new ArrayList<>();
      while (reader.loadNextBatch()) {
        VectorSchemaRoot root = reader.getVectorSchemaRoot();
        for (int i = 0; i < root.getRowCount(); i++) {
          int row = i;
          rows.add(root.getFieldVectors().stream().map(v -> get(v, row, reader)).toList());
        }
      }
      return rows;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Puts rows in an order that depends only on their values. */
  public static List<List<Object>> sorted(List<List<Object>> rows) {
    return rows.stream()
        .map(row -> Map.entry(row.toString(), row))
        .sorted(Comparator.comparing(Map.Entry::getKey))
        .map(Map.Entry::getValue)
        .toList();
  }

  /** The bytes that a cell's text stands for: hex after {@code 0x}, or else UTF-8. */
  public static byte[] bytes(String text) {
    return text.startsWith("0x")
        ? HexFormat.of().parseHex(text.substring(2))
        : text.getBytes(UTF_8);
  }

  private static Object get(FieldVector vector, int row, DictionaryProvider provider) {
    if (vector.isNull(row)) {
      return null;
    }
    DictionaryEncoding encoding = vector.getField().getDictionary();
    if (encoding != null) {
      int index = (int) ((BaseIntVector) vector).getValueAsLong(row);
      return get(provider.lookup(encoding.getId()).getVector(), index, provider);
    } else if (vector instanceof StructVector struct) {
      Map<String, Object> children = new LinkedHashMap<>();
      struct.getChildrenFromFields().forEach(c -> children.put(c.getName(), get(c, row, provider)));
      return children;
    } else if (vector instanceof ListVector list) {
      return items(list, list.getElementStartIndex(row), list.getElementEndIndex(row), provider);
    } else if (vector instanceof LargeListVector list) {
      return items(list, list.getElementStartIndex(row), list.getElementEndIndex(row), provider);
    } else if (vector instanceof FixedSizeListVector list) {
      return items(list, list.getElementStartIndex(row), list.getElementEndIndex(row), provider);
    }
    Object value = vector.getObject(row);
    if (value instanceof byte[] bytes) {
      return "0x" + HexFormat.of().formatHex(bytes);
    }
    return value instanceof Text ? value.toString() : value;
  }

  private static List<Object> items(
      FieldVector list, long start, long end, DictionaryProvider provider) {
    FieldVector items = list.getChildrenFromFields().get(0);
    return IntStream.range((int) start, (int) end).mapToObj(i -> get(items, i, provider)).toList();
  }
}
