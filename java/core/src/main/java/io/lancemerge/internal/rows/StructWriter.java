package io.lancemerge.internal.rows;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.StructVector;
import org.jspecify.annotations.Nullable;

/** Writes records, beans and maps as structs, or as whole rows. */
final class StructWriter extends ValueWriter {
  private final @Nullable StructVector structs;
  private final ValueWriter[] children;
  private final Property[] declared;
  private final Map<String, Integer> positions = new HashMap<>();
  private final boolean[] given;

  /** For each child, what tells the engine that a row lacks it. Null inside a list or a map. */
  private @Nullable BitVector @Nullable [] absences;

  StructWriter(Layout layout, StructVector structs, BatchState batch, String column) {
    this(layout, structs, structs.getChildrenFromFields(), batch, column);
  }

  /** Writes whole rows. */
  StructWriter(Layout layout, List<FieldVector> columns, BatchState batch) {
    this(layout, null, columns, batch, "");
  }

  private StructWriter(
      Layout layout,
      @Nullable StructVector structs,
      List<FieldVector> vectors,
      BatchState batch,
      String column) {
    super(layout, batch, column);
    this.structs = structs;
    children = new ValueWriter[layout.children.size()];
    for (int i = 0; i < children.length; i++) {
      Layout child = layout.children.get(i);
      children[i] = of(child, vectors.get(i), batch, structs == null ? child.name : column);
    }
    declared =
        layout.declared == null
            ? new Property[0]
            : layout.declared.properties.toArray(new Property[0]);
    given = new boolean[children.length];
  }

  /** Has this struct, and those directly inside it, mark what a row lacks in these vectors. */
  void markAbsences(Map<Layout, BitVector> vectors) {
    absences = layout.children.stream().map(vectors::get).toArray(BitVector[]::new);
    for (ValueWriter child : children) {
      if (child instanceof StructWriter) {
        ((StructWriter) child).markAbsences(vectors);
      }
    }
  }

  @Override
  void write(int index, Object value) {
    if (layout.declared != null && layout.declared.type.isInstance(value)) {
      for (int i = 0; i < declared.length; i++) {
        children[i].set(index, declared[i].get(value));
      }
    } else {
      Arrays.fill(given, false);
      if (value instanceof Map) {
        ((Map<?, ?>) value).forEach((key, child) -> writeChild(index, key, child));
      } else {
        for (Property property : layout.classes.ofValue(value).properties) {
          writeChild(index, property.name, property.get(value));
        }
      }
      markAbsent(index);
    }
    if (structs != null) {
      structs.setIndexDefined(index);
    }
  }

  /** A row that is no record or map spoils every column, whichever of them the call reads. */
  @Override
  void refuse(@Nullable Object value, Unfit unfit) {
    if (structs != null) {
      super.refuse(value, unfit);
      return;
    }
    for (ValueWriter child : children) {
      batch.fault(child.column, "a row cannot be " + unfit.describe(value));
    }
  }

  private void writeChild(int index, @Nullable Object key, @Nullable Object value) {
    Integer position = key instanceof String ? position((String) key) : null;
    if (position == null) {
      String path = structs == null ? String.valueOf(key) : layout.path + "." + key;
      batch.fault(
          path,
          ("the row has an entry '" + path + "' that is not among the source's columns, which are")
              + " the table's and those of the first rows; ignoreExtraColumns leaves it out");
    } else if (given[position]) {
      children[position].refuse(value, new Unfit("another entry than '" + key + "' names it too"));
    } else {
      given[position] = true;
      children[position].set(index, value);
    }
  }

  private @Nullable Integer position(String key) {
    Integer known = positions.get(key);
    if (known != null) {
      return known;
    }
    Layout child = layout.find(key);
    return child == null
        ? null
        : positions.computeIfAbsent(key, k -> layout.children.indexOf(child));
  }

  private void markAbsent(int index) {
    for (int i = 0; absences != null && i < children.length; i++) {
      if (given[i]) {
        continue;
      }
      if (absences[i] != null) {
        absences[i].setSafe(index, 1);
      } else {
        String path = children[i].layout.path;
        batch.fault(children[i].column, "the row lacks '" + path + "', which every row had before");
      }
    }
  }
}
