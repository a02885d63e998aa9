package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.Assertions;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Gives each test the table {@code (id, v) = (1, 10), (2, 20)}, and afterwards checks that every
 * reader was closed once and that no Arrow memory is left.
 */
@Timeout(60)
abstract class TableFixture {
  record Row(Long id, Long v) {}

  static final Field ID = Field.nullable("id", new ArrowType.Int(64, true));
  static final Field V = Field.nullable("v", new ArrowType.Int(64, true));
  static final Field NAME = Field.nullable("name", ArrowType.Utf8.INSTANCE);
  static final Schema SCHEMA = new Schema(List.of(ID, V));
  static final int BATCH_ROWS = 8192;
  static final long MIB = 1 << 20;

  final BufferAllocator allocator = new RootAllocator();
  final List<TestReader> readers = new CopyOnWriteArrayList<>();

  @TempDir Path folder;
  LanceTable table;

  private final List<AutoCloseable> resources = new CopyOnWriteArrayList<>();

  @BeforeEach
  void createTable() {
    table = create("table", SCHEMA);
    table.insert().execute(batches(1, 10, 2, 20));
  }

  @AfterEach
  void checkNothingIsLeft() throws Exception {
    Thread.interrupted();
    AutoCloseables.close(resources);
    assertThat(readers).allSatisfy(reader -> assertThat(reader.closes).hasValue(1));
    allocator.close();
  }

  <T extends AutoCloseable> T closeLater(T resource) {
    resources.add(0, resource);
    return resource;
  }

  String uri(String name) {
    return folder.resolve(name + ".lance").toString();
  }

  LanceTable create(String name, Schema schema) {
    return closeLater(LanceTable.create(uri(name), schema));
  }

  /** The fixture's table as another writer has it open. */
  LanceTable otherWriter() {
    return closeLater(LanceTable.open(uri("table")));
  }

  MergeInsertBuilder upsert() {
    return upsert(table);
  }

  static MergeInsertBuilder upsert(LanceTable target) {
    return target.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  }

  VectorSchemaRoot root(Field... fields) {
    VectorSchemaRoot root = VectorSchemaRoot.create(new Schema(List.of(fields)), allocator);
    root.allocateNew();
    return closeLater(root);
  }

  /** One batch, from alternating ids and values. */
  List<VectorSchemaRoot> batches(long... cells) {
    return List.of(fill(root(ID, V), cells));
  }

  /** Overwrites a root of 64-bit columns in place, row by row. */
  static VectorSchemaRoot fill(VectorSchemaRoot root, long... cells) {
    int width = root.getFieldVectors().size();
    for (int i = 0; i < cells.length; i++) {
      ((BigIntVector) root.getVector(i % width)).setSafe(i / width, cells[i]);
    }
    root.setRowCount(cells.length / width);
    return root;
  }

  /** The cells of the ids from {@code from} up to {@code to}. */
  static long[] range(long from, long to, LongUnaryOperator value) {
    long[] cells = new long[(int) (to - from) * 2];
    for (int i = 0; i < cells.length; i += 2) {
      cells[i] = from + i / 2;
      cells[i + 1] = value.applyAsLong(cells[i]);
    }
    return cells;
  }

  TestReader reader(long... cells) {
    return reader(
        (root, index) -> {
          fill(root, cells);
          return index == 0;
        });
  }

  TestReader reader(TestReader.Batches batches) {
    return reader(SCHEMA, batches);
  }

  TestReader reader(Schema schema, TestReader.Batches batches) {
    TestReader reader = new TestReader(allocator, schema, batches);
    readers.add(reader);
    return reader;
  }

  TestReader rangeReader(long from, long to, LongUnaryOperator value) {
    return reader(
        (root, index) -> {
          long start = Math.min(from + (long) index * BATCH_ROWS, to);
          fill(root, range(start, Math.min(start + BATCH_ROWS, to), value));
          return start < to;
        });
  }

  /** A listener that does something before each of the call's first {@code times} commits. */
  static ProgressListener beforeCommit(int times, Runnable action) {
    AtomicInteger handled = new AtomicInteger();
    return progress -> {
      int attempt = progress.attempt();
      if (progress.phase() == Phase.COMMIT
          && attempt <= times
          && handled.getAndSet(attempt) < attempt) {
        action.run();
      }
    };
  }

  List<String> rows() {
    return rows(table.scan());
  }

  /** Each row as its values with colons between them. */
  List<String> rows(ScanBuilder scan) {
    return rows(scan.execute(allocator));
  }

  static List<String> rows(ArrowReader scan) {
    List<String> rows = new ArrayList<>();
    try (scan) {
      while (scan.loadNextBatch()) {
        List<FieldVector> vectors = scan.getVectorSchemaRoot().getFieldVectors();
        IntStream.range(0, scan.getVectorSchemaRoot().getRowCount())
            .mapToObj(row -> vectors.stream().map(v -> String.valueOf(v.getObject(row))).toList())
            .forEach(values -> rows.add(String.join(":", values)));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return rows;
  }

  void assertRows(String... expected) {
    assertThat(rows()).containsExactlyInAnyOrder(expected);
  }

  static List<Path> filesIn(Path directory) {
    try (Stream<Path> files = Files.walk(directory)) {
      return files.filter(Files::isRegularFile).sorted().toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Asserts that a call throws, and leaves the table's folder as it was. */
  AbstractThrowableAssert<?, ? extends Throwable> assertFails(
      Class<? extends Throwable> type, ThrowingCallable call) {
    List<Path> before = filesIn(Path.of(uri("table")));
    AbstractThrowableAssert<?, ? extends Throwable> thrown =
        Assertions.assertThatThrownBy(call).isExactlyInstanceOf(type);
    assertThat(filesIn(Path.of(uri("table")))).isEqualTo(before);
    return thrown;
  }
}
