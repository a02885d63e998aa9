package io.lancemerge.conformance.cases;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Batches of rows on the heap, from which any number of readers can be made. */
public record Rows(Schema schema, List<List<List<Object>>> batches) {

  /** Cuts rows into batches. No rows make one empty batch. */
  public static Rows of(Schema schema, List<List<Object>> rows, int batchSize) {
    List<List<List<Object>>> batches = new ArrayList<>();
    for (int start = 0; start == 0 || start < rows.size(); start += batchSize) {
      batches.add(rows.subList(start, Math.min(start + batchSize, rows.size())));
    }
    return new Rows(schema, batches);
  }

  /** The rows of all batches. */
  public List<List<Object>> all() {
    return batches.stream().flatMap(List::stream).toList();
  }

  /** The names of the columns. */
  public List<String> names() {
    return schema.getFields().stream().map(Field::getName).toList();
  }

  /** Splits into at least one and at most {@code count} runs of batches, in order. */
  public List<Rows> split(int count) {
    int parts = Math.max(1, Math.min(count, batches.size()));
    List<Rows> split = new ArrayList<>();
    for (int i = 0; i < parts; i++) {
      int start = batches.size() * i / parts;
      split.add(new Rows(schema, batches.subList(start, batches.size() * (i + 1) / parts)));
    }
    return split;
  }

  /** Keeps the named columns, in the order given. */
  public Rows select(List<String> columns) {
    List<Integer> positions = columns.stream().map(names()::indexOf).toList();
    return new Rows(
        new Schema(pick(schema.getFields(), positions)),
        batches.stream().map(b -> b.stream().map(row -> pick(row, positions)).toList()).toList());
  }

  /** The rows as {@link Cells} would read them from a table. */
  public List<List<Object>> decoded(BufferAllocator allocator) {
    return Cells.read(reader(allocator));
  }

  /** A reader that gives each batch dictionaries of its own. */
  public ArrowReader reader(BufferAllocator allocator) {
    Iterator<List<List<Object>>> remaining = batches.iterator();
    return new ArrowReader(allocator) {
      @Override
      public boolean loadNextBatch() throws IOException {
        if (!remaining.hasNext()) {
          return false;
        }
        new BatchWriter(this).fill(getVectorSchemaRoot(), remaining.next());
        return true;
      }

      @Override
      public long bytesRead() {
        return 0;
      }

      @Override
      protected void closeReadSource() {}

      @Override
      protected Schema readSchema() {
        return schema;
      }
    };
  }

  private static <T> List<T> pick(List<T> items, List<Integer> positions) {
    return positions.stream().map(items::get).toList();
  }
}
