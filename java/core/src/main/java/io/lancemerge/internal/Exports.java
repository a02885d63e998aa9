package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import io.lancemerge.internal.protocol.ExportedBatch;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.BaseStruct;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * The C data structs that show vectors to the engine. The vectors' buffers are retained until this
 * is closed. The structs come from an allocator of their own, so they never count against a limit
 * of the caller's.
 */
final class Exports implements AutoCloseable {
  private final List<BaseStruct> structs = new ArrayList<>();
  private @Nullable BufferAllocator allocator;

  /** Exports the root's fields, and returns their addresses. */
  List<Long> fields(VectorSchemaRoot root, DictionaryProvider dictionaries) {
    List<Long> addresses = new ArrayList<>();
    for (FieldVector vector : root.getFieldVectors()) {
      addresses.add(field(vector.getField(), dictionaries));
    }
    return addresses;
  }

  /** Exports the root's vectors, and returns their addresses. */
  ExportedBatch batch(VectorSchemaRoot root, DictionaryProvider dictionaries) {
    if (root.getRowCount() < 0) {
      throw Arguments.invalid("A batch has " + root.getRowCount() + " rows");
    }
    ExportedBatch batch = new ExportedBatch(root.getRowCount());
    for (FieldVector vector : root.getFieldVectors()) {
      Field field = vector.getField();
      if (vector.getValueCount() != root.getRowCount()) {
        throw Arguments.invalid(
            ("Column '" + field.getName() + "' has " + vector.getValueCount() + " values")
                + (" in a batch of " + root.getRowCount() + " rows.")
                + " Call setRowCount after filling a root, and close it only after the call");
      }
      long schema = field(field, dictionaries);
      ArrowArray array = ArrowArray.allocateNew(allocator());
      export(
          field,
          array,
          () -> {
            BufferCheck.run(field, vector, dictionaries);
            Data.exportVector(allocator(), vector, dictionaries, array);
          });
      batch.addColumn(schema, array.memoryAddress());
    }
    return batch;
  }

  private long field(Field field, DictionaryProvider dictionaries) {
    FieldCheck.run(field, dictionaries);
    ArrowSchema schema = ArrowSchema.allocateNew(allocator());
    export(field, schema, () -> Data.exportField(allocator(), field, dictionaries, schema));
    return schema.memoryAddress();
  }

  /** Only a struct that was filled may be released, so only such a struct is remembered. */
  private void export(Field field, BaseStruct struct, Runnable fill) {
    try {
      fill.run();
    } catch (InvalidInputException e) {
      struct.close();
      throw e;
    } catch (RuntimeException e) {
      struct.close();
      throw Arguments.invalid("Arrow cannot export column '" + field.getName() + "': " + e, e);
    }
    structs.add(struct);
  }

  private BufferAllocator allocator() {
    if (allocator == null) {
      allocator = new RootAllocator();
    }
    return allocator;
  }

  @Override
  public void close() {
    for (BaseStruct struct : structs) {
      struct.release();
      struct.close();
    }
    structs.clear();
    // After a failed export Arrow may hold a few bytes, and closing would hide the real error.
    if (allocator != null && allocator.getAllocatedMemory() == 0) {
      allocator.close();
    }
  }
}
