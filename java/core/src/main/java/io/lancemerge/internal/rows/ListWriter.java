package io.lancemerge.internal.rows;

import java.util.Collection;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.ListVector;

/** Writes collections and arrays as lists, of any length or of a fixed one. */
final class ListWriter extends ValueWriter {
  private final FieldVector lists;
  private final FieldVector itemVector;
  private final ValueWriter items;
  private final long itemBytes;

  ListWriter(Layout layout, FieldVector lists, BatchState batch, String column) {
    super(layout, batch, column);
    this.lists = lists;
    itemVector = lists.getChildrenFromFields().get(0);
    items = ValueWriter.of(layout.children.get(0), itemVector, batch, column);
    itemBytes = items.layout.fixedBytes();
  }

  @Override
  void write(int index, Object value) {
    Collection<?> all = Containers.items(value);
    int size = all.size();
    int next;
    if (lists instanceof FixedSizeListVector) {
      FixedSizeListVector vectors = (FixedSizeListVector) lists;
      if (size != vectors.getListSize()) {
        throw new Unfit("it has " + size + " items");
      }
      next = vectors.startNewValue(index);
    } else {
      next = ((ListVector) lists).startNewValue(index);
      ((ListVector) lists).endValue(index, size);
      batch.bytes += size * itemBytes;
    }
    if (value instanceof float[] && itemVector instanceof Float4Vector) {
      for (float item : (float[]) value) {
        ((Float4Vector) itemVector).setSafe(next++, item);
      }
    } else {
      for (Object item : all) {
        items.set(next++, item);
      }
    }
  }
}
