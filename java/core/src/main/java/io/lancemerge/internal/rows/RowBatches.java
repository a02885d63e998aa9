package io.lancemerge.internal.rows;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Fills one root, again and again, with bounded batches of a cursor's rows. After the layout's
 * columns come hidden ones, which tell the engine what each row lacks and what does not fit.
 */
public final class RowBatches implements AutoCloseable {
  private static final String ABSENT = "lance-merge:absent";
  private static final int MOST_ROWS = 8192;
  private static final int MOST_BYTES = 4 << 20;
  private static final int FIRST_CAPACITY = 16;

  private final RootAllocator allocator = new RootAllocator();
  private final RowCursor rows;
  private final VectorSchemaRoot root;
  private final BatchState batch;
  private final StructWriter writer;
  private final Map<Layout, BitVector> absences = new HashMap<>();
  private final long rowBytes;

  RowBatches(Layout layout, RowCursor rows) {
    this.rows = rows;
    List<Field> fields = new ArrayList<>();
    layout.children.forEach(column -> fields.add(RowSchemas.field(column, true)));
    Map<Layout, Field> hidden = new LinkedHashMap<>();
    findAbsences(layout, List.of(), hidden);
    fields.addAll(hidden.values());
    fields.add(BatchState.FAULTS);
    root = VectorSchemaRoot.create(new Schema(fields), allocator);
    for (FieldVector vector : root.getFieldVectors()) {
      vector.setInitialCapacity(FIRST_CAPACITY);
      vector.allocateNew();
    }
    batch = new BatchState((ListVector) root.getVector(fields.size() - 1));
    writer = new StructWriter(layout, root.getFieldVectors(), batch);
    for (Layout part : hidden.keySet()) {
      absences.put(part, (BitVector) root.getVector(layout.children.size() + absences.size()));
    }
    writer.markAbsences(absences);
    rowBytes = layout.fixedBytes();
  }

  private static void findAbsences(Layout struct, List<String> parents, Map<Layout, Field> found) {
    for (Layout child : struct.children) {
      List<String> names = new ArrayList<>(parents);
      names.add(child.name);
      if (struct.mayLack(child)) {
        Map<String, String> mark = Map.of(ABSENT, JsonText.print(names, struct.classes));
        FieldType flag = new FieldType(true, ArrowType.Bool.INSTANCE, null, mark);
        found.put(child, new Field(ABSENT + found.size(), flag, List.of()));
      }
      if (child.isStruct()) {
        findAbsences(child, names, found);
      }
    }
  }

  /** The batch that {@link #loadNext} fills. */
  public VectorSchemaRoot root() {
    return root;
  }

  /** Returns false after the last row, and throws what the cursor throws. */
  public boolean loadNext() throws Exception {
    root.getFieldVectors().forEach(FieldVector::reset);
    for (batch.reset(); !isFull(); batch.row++) {
      Object row = rows.next();
      if (row == RowCursor.END) {
        break;
      }
      if (row == null) {
        writer.refuse(null, new Unfit("the source gave null for a whole row"));
      }
      writer.set(batch.row, row);
    }
    root.setRowCount(batch.row);
    for (BitVector absent : absences.values()) {
      absent.getValidityBuffer().setOne(0L, (batch.row + 7L) / 8);
    }
    return batch.row > 0;
  }

  private boolean isFull() {
    return batch.row == MOST_ROWS || batch.bytes + batch.row * rowBytes >= MOST_BYTES;
  }

  @Override
  public void close() throws Exception {
    AutoCloseables.close(rows, root, allocator);
  }
}
