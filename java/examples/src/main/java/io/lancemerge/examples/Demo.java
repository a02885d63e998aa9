package io.lancemerge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.ScanBuilder;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Sample data and printing, so that each example can keep to its subject. */
final class Demo {
  private Demo() {}

  /** A place for a new table: in the folder that the first argument names, or a temporary one. */
  static String tableUri(String[] args, String name) throws IOException {
    Path folder = args.length > 0 ? Path.of(args[0]) : Files.createTempDirectory("lance-example");
    return folder.resolve(name + ".lance").toString();
  }

  static Field bigint(String name) {
    return Field.nullable(name, new ArrowType.Int(64, true));
  }

  static Field text(String name) {
    return Field.nullable(name, ArrowType.Utf8.INSTANCE);
  }

  static Schema schema(Field... fields) {
    return new Schema(List.of(fields));
  }

  /** One batch of numbers and strings, given row by row. The caller closes it. */
  static VectorSchemaRoot batch(BufferAllocator allocator, Schema schema, Object... cells) {
    VectorSchemaRoot root = VectorSchemaRoot.create(schema, allocator);
    int width = root.getFieldVectors().size();
    for (int i = 0; i < cells.length; i++) {
      FieldVector vector = root.getVector(i % width);
      if (cells[i] instanceof Number) {
        ((BigIntVector) vector).setSafe(i / width, ((Number) cells[i]).longValue());
      } else if (cells[i] != null) {
        ((VarCharVector) vector).setSafe(i / width, cells[i].toString().getBytes(UTF_8));
      }
    }
    root.setRowCount(cells.length / width);
    return root;
  }

  /** A stream of one batch of numbers and strings, given row by row. */
  static ArrowReader reader(BufferAllocator allocator, Schema schema, Object... cells) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (VectorSchemaRoot root = batch(allocator, schema, cells);
        ArrowStreamWriter writer = new ArrowStreamWriter(root, null, bytes)) {
      writer.writeBatch();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new ArrowStreamReader(new ByteArrayInputStream(bytes.toByteArray()), allocator);
  }

  /** Prints a title and then the rows, sorted as text, on one line. */
  static void print(String title, ScanBuilder scan) {
    List<String> rows = new ArrayList<>();
    for (Map<String, Object> row : scan.toMaps()) {
      String values = Arrays.deepToString(row.values().toArray());
      rows.add("(" + values.substring(1, values.length() - 1) + ")");
    }
    Collections.sort(rows);
    System.out.println(title + ": " + String.join(" ", rows));
  }
}
