package io.lancemerge.internal.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/** What the writers of one batch share: its size, and the faults of its rows. */
final class BatchState {
  private static final String MARK = "lance-merge:faults";

  /** The hidden column that tells the engine of the faults, each as a column and a reason. */
  static final Field FAULTS =
      new Field(
          MARK,
          new FieldType(true, ArrowType.List.INSTANCE, null, Map.of(MARK, "")),
          List.of(Field.nullable("item", ArrowType.Utf8.INSTANCE)));

  /** The row that is being written. */
  int row;

  /** The bytes of the values whose size varies. */
  long bytes;

  private final ListVector faults;
  private int lastRow = -1;
  private int texts;
  private int firstText;
  private String lastColumn = "";

  BatchState(ListVector faults) {
    this.faults = faults;
  }

  void reset() {
    row = 0;
    bytes = 0;
    lastRow = -1;
    texts = 0;
  }

  /** The engine wants only the first fault of a column in a row. */
  boolean hasFault(String column) {
    return lastRow == row && lastColumn.equals(column);
  }

  void fault(String column, String reason) {
    if (lastRow != row) {
      lastRow = row;
      firstText = texts;
      faults.startNewValue(row);
    }
    lastColumn = column;
    for (String text : List.of(column, reason)) {
      ((VarCharVector) faults.getDataVector()).setSafe(texts++, text.getBytes(UTF_8));
      bytes += text.length();
    }
    faults.getOffsetBuffer().setInt((row + 1L) * Integer.BYTES, firstText);
    faults.endValue(row, texts - firstText);
  }
}
