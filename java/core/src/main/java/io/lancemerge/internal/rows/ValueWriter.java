package io.lancemerge.internal.rows;

import java.util.Objects;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.complex.StructVector;
import org.jspecify.annotations.Nullable;

/**
 * Puts Java values into one vector, at rising indices. A slot that is left alone is NULL, and so is
 * that of a value which does not fit: its row gets a fault instead.
 */
abstract class ValueWriter {
  final Layout layout;
  final BatchState batch;

  /** The top-level column that this is, or is part of. */
  final String column;

  ValueWriter(Layout layout, BatchState batch, String column) {
    this.layout = layout;
    this.batch = batch;
    this.column = column;
  }

  static ValueWriter of(Layout layout, FieldVector vector, BatchState batch, String column) {
    if (vector instanceof MapVector) {
      return new MapWriter(layout, (MapVector) vector, batch, column);
    }
    if (vector instanceof ListVector || vector instanceof FixedSizeListVector) {
      return new ListWriter(layout, vector, batch, column);
    }
    if (vector instanceof StructVector) {
      return new StructWriter(layout, (StructVector) vector, batch, column);
    }
    return new ScalarWriter(layout, vector, batch, column);
  }

  /** Returns whether the slot now has a value. */
  final boolean set(int index, @Nullable Object given) {
    Object value = Containers.unwrap(given);
    if (value == null) {
      return false;
    }
    try {
      write(index, value);
      return true;
    } catch (Unfit unfit) {
      refuse(value, unfit);
      return false;
    }
  }

  void refuse(@Nullable Object value, Unfit unfit) {
    if (!batch.hasFault(column)) {
      String type = layout.type == null ? "" : " of type " + typeName();
      batch.fault(
          column, "column '" + layout.path + "'" + type + " cannot hold " + unfit.describe(value));
    }
  }

  /** Throws {@link Unfit} before it changes the vector, or not at all. */
  abstract void write(int index, Object value);

  private String typeName() {
    return layout.isJson ? "JSON" : Columns.describe(Objects.requireNonNull(layout.type));
  }
}
