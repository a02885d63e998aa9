package io.lancemerge.internal.rows;

import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.complex.StructVector;

/** Writes maps into a column of Arrow's map type. */
final class MapWriter extends ValueWriter {
  private final MapVector maps;
  private final StructVector entries;
  private final ValueWriter keys;
  private final ValueWriter values;
  private final long entryBytes;

  MapWriter(Layout layout, MapVector maps, BatchState batch, String column) {
    super(layout, batch, column);
    this.maps = maps;
    entries = (StructVector) maps.getDataVector();
    List<FieldVector> parts = entries.getChildrenFromFields();
    keys = ValueWriter.of(layout.children.get(0), parts.get(0), batch, column);
    values = ValueWriter.of(layout.children.get(1), parts.get(1), batch, column);
    entryBytes = keys.layout.fixedBytes() + values.layout.fixedBytes();
  }

  @Override
  void write(int index, Object value) {
    if (!(value instanceof Map)) {
      throw Unfit.otherKind();
    }
    int first = maps.startNewValue(index);
    int next = first;
    for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
      // Arrow allows no NULL key, so a bad row is written without that entry.
      if (keys.set(next, entry.getKey())) {
        entries.setIndexDefined(next);
        values.set(next++, entry.getValue());
      } else {
        refuse(value, new Unfit("it has a null key"));
      }
    }
    maps.endValue(index, next - first);
    batch.bytes += (next - first) * entryBytes;
  }
}
