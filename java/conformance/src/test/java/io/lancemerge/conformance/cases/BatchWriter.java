package io.lancemerge.conformance.cases;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.LargeListVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;

/** Fills vectors from cells: null, text, lists and maps. Dictionaries grow as values arrive. */
public final class BatchWriter {
  private final DictionaryProvider dictionaries;
  private final Map<Long, List<Object>> dictionaryValues = new HashMap<>();

  /** Starts every dictionary afresh. */
  public BatchWriter(DictionaryProvider dictionaries) {
    this.dictionaries = dictionaries;
  }

  /** Replaces the root's contents. */
  public void fill(VectorSchemaRoot root, List<List<Object>> rows) {
    root.allocateNew();
    for (int row = 0; row < rows.size(); row++) {
      List<Object> cells = rows.get(row);
      if (cells.size() != root.getFieldVectors().size()) {
        throw new IllegalArgumentException(cells + " does not fit " + root.getSchema());
      }
      for (int column = 0; column < cells.size(); column++) {
        set(root.getVector(column), row, cells.get(column));
      }
    }
    root.setRowCount(rows.size());
  }

  private void set(FieldVector vector, int row, Object cell) {
    if (cell == null) {
      return;
    }
    while (vector instanceof BaseFixedWidthVector && vector.getValueCapacity() <= row) {
      vector.reAlloc();
    }
    DictionaryEncoding encoding = vector.getField().getDictionary();
    if (encoding != null) {
      Scalars.set(vector, row, String.valueOf(encode(encoding.getId(), cell)));
    } else if (vector instanceof StructVector struct) {
      struct.setIndexDefined(row);
      setChildren(struct, row, cell);
    } else if (vector instanceof ListVector list) {
      list.endValue(row, setItems(list.getDataVector(), list.startNewValue(row), cell));
    } else if (vector instanceof LargeListVector list) {
      list.endValue(row, setItems(list.getDataVector(), (int) list.startNewValue(row), cell));
    } else if (vector instanceof FixedSizeListVector list) {
      setItems(list.getDataVector(), list.startNewValue(row), cell);
    } else {
      Scalars.set(vector, row, cell.toString());
    }
  }

  private void setChildren(StructVector struct, int row, Object cell) {
    if (cell instanceof Map<?, ?> byName) {
      byName.forEach((name, value) -> set(struct.getChild((String) name), row, value));
      return;
    }
    List<?> byPosition = (List<?>) cell;
    for (int i = 0; i < byPosition.size(); i++) {
      set(struct.getChildrenFromFields().get(i), row, byPosition.get(i));
    }
  }

  private int setItems(FieldVector vector, int start, Object cell) {
    List<?> items =
        cell instanceof Map<?, ?> map
            ? map.entrySet().stream().map(e -> Arrays.asList(e.getKey(), e.getValue())).toList()
            : (List<?>) cell;
    for (int i = 0; i < items.size(); i++) {
      set(vector, start + i, items.get(i));
    }
    return items.size();
  }

  private int encode(long id, Object cell) {
    List<Object> known = dictionaryValues.computeIfAbsent(id, unused -> new ArrayList<>());
    if (!known.contains(cell)) {
      FieldVector values = dictionaries.lookup(id).getVector();
      if (known.isEmpty()) {
        values.allocateNew();
      }
      Scalars.set(values, known.size(), cell.toString());
      known.add(cell);
      values.setValueCount(known.size());
    }
    return known.indexOf(cell);
  }
}
