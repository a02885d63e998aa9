package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.internal.Call;
import io.lancemerge.internal.protocol.Request;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Memory, threads and exceptions where Java meets the engine. */
class BoundaryTest extends TableFixture {
  @Test
  void readerMayOverwriteItsRootInPlace() {
    upsert().execute(reader((root, index) -> fill(root, 3 + index, index) != null && index < 3));

    assertRows("1:10", "2:20", "3:0", "4:1", "5:2");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void decimalsNeedOnlyEightByteAlignment(boolean throughReader) {
    Field price = Field.nullable("price", new ArrowType.Decimal(12, 2, 128));
    LanceTable prices = create("prices", new Schema(List.of(ID, price)));

    if (throughReader) {
      upsert(prices).execute(reader(prices.schema(), (root, i) -> i == 0 && misalign(root)));
    } else {
      VectorSchemaRoot root = root(ID, price);
      misalign(root);
      upsert(prices).execute(List.of(root));
    }

    assertThat(rows(prices.scan())).containsExactly("1:12.34");
  }

  private boolean misalign(VectorSchemaRoot root) {
    DecimalVector price = (DecimalVector) root.getVector("price");
    try (ArrowBuf memory = allocator.buffer(64)) {
      memory.setZero(0, 64);
      memory.setByte(0, 1);
      ArrowBuf data = memory.slice(memory.memoryAddress() % 16 == 0 ? 8 : 16, 16);
      data.setLong(0, 1234);
      price.loadFieldBuffers(new ArrowFieldNode(1, 0), List.of(memory.slice(0, 8), data));
    }
    ((BigIntVector) root.getVector("id")).setSafe(0, 1);
    root.setRowCount(1);
    assertThat(price.getDataBufferAddress() % 16).isEqualTo(8);
    return true;
  }

  @Test
  void rootsAndVectorsMayComeFromDifferentRootAllocators() {
    BufferAllocator second = closeLater(new RootAllocator());
    VectorSchemaRoot foreign = closeLater(VectorSchemaRoot.create(SCHEMA, second));
    VectorSchemaRoot mixed =
        closeLater(VectorSchemaRoot.of(ID.createVector(allocator), V.createVector(second)));

    upsert().execute(List.of(batches(3, 30).get(0), fill(foreign, 4, 40), fill(mixed, 5, 50)));

    assertRows("1:10", "2:20", "3:30", "4:40", "5:50");
  }

  @Test
  void varcharVectorsMayBeEmptyAndUnallocated() {
    Field tags = new Field("tags", FieldType.nullable(ArrowType.List.INSTANCE), List.of(NAME));
    Schema schema = new Schema(List.of(ID, NAME, tags));
    LanceTable names = create("names", schema);
    VectorSchemaRoot unallocated = closeLater(VectorSchemaRoot.create(schema, allocator));
    VectorSchemaRoot blank = closeLater(VectorSchemaRoot.create(schema, allocator));
    ((BigIntVector) blank.getVector("id")).setSafe(0, 1);
    ((VarCharVector) blank.getVector("name")).setSafe(0, new byte[0]);
    ((ListVector) blank.getVector("tags")).startNewValue(0);
    ((ListVector) blank.getVector("tags")).endValue(0, 0);
    blank.setRowCount(1);

    upsert(names).execute(List.of(unallocated, blank));
    upsert(names).execute(reader(schema, (root, index) -> index == 0));

    assertThat(rows(names.scan())).containsExactly("1::[]");
  }

  @Test
  void textThatIsNotUtf8IsRefused() {
    LanceTable names = create("names", new Schema(List.of(ID, NAME)));
    VectorSchemaRoot root = root(ID, NAME);
    ((VarCharVector) root.getVector("name")).setSafe(0, new byte[] {(byte) 0xff});
    root.setRowCount(1);

    assertFails(InvalidInputException.class, () -> upsert(names).execute(List.of(root)))
        .hasMessageContaining("name");
  }

  @Test
  void batchesAreLeftAsTheyWereAndCostTheirAllocatorNothing() {
    List<VectorSchemaRoot> source = batches(3, 30);
    String content = source.get(0).contentToTSVString();
    long allocated = allocator.getAllocatedMemory();
    allocator.setLimit(allocated);

    upsert().execute(source);

    assertThat(source.get(0).contentToTSVString()).isEqualTo(content);
    assertThat(allocator.getAllocatedMemory()).isEqualTo(allocated);
  }

  static Stream<Throwable> failures() {
    return Stream.of(
        new IOException("disk é\0\ud800"),
        new IllegalStateException(),
        new AssertionError("an error"),
        new InvalidInputException("from a call inside the source", null));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("failures")
  void whatASourceThrowsIsTheCause(Throwable failure) {
    TestReader.Batches failsLate =
        (root, index) -> index == 0 ? fill(root, 3, 30) != null : raise(failure);
    List<ThrowingCallable> calls =
        List.of(
            () -> upsert().execute(reader(failsLate)),
            () -> upsert().execute(() -> reader(failsLate)),
            () -> upsert().execute(() -> raise(failure)),
            () -> table.insert().execute(reader(failsLate)));

    for (ThrowingCallable call : calls) {
      assertFails(SourceException.class, call).cause().isSameAs(failure);
    }
    assertThat(readers).allSatisfy(reader -> assertThat(reader.closes).hasValue(1));
  }

  private static <T> T raise(Throwable failure) throws Exception {
    if (failure instanceof Error error) {
      throw error;
    }
    throw (Exception) failure;
  }

  @Test
  void supplierThatReturnsNullIsASourceFailure() {
    assertFails(SourceException.class, () -> upsert().execute(() -> null))
        .hasMessageContaining("returned null");
  }

  @Test
  void readerThatFailsToCloseDoesNotHideTheCommit() {
    ArrowReader reader =
        new TestReader(allocator, SCHEMA, (root, i) -> fill(root, 3, 30) != null && i == 0) {
          @Override
          protected void closeReadSource() throws IOException {
            throw new IOException("expected by this test");
          }
        };

    assertThat(upsert().execute(reader).numInsertedRows()).isOne();
  }

  @Test
  void supplierAndReaderSeeTheCallersThreadLocals() {
    ThreadLocal<Long> local = new ThreadLocal<>();
    local.set(42L);

    upsert()
        .execute(
            () -> {
              long id = local.get();
              return reader((root, index) -> fill(root, id, local.get()) != null && index == 0);
            });

    assertRows("1:10", "2:20", "42:42");
  }

  @Test
  void panicBecomesAnException() {
    assertFails(LanceMergeException.class, () -> Call.run(Request.panic()))
        .hasMessageNotContaining(".rs:");

    assertThat(table.countRows()).isEqualTo(2);
  }

  @Test
  void callAfterCloseThrowsAndStillClosesItsReader() {
    MergeInsertBuilder merge = upsert();
    table.close();
    table.close();

    assertFails(IllegalStateException.class, table::version).hasMessageContaining("closed");
    assertFails(IllegalStateException.class, () -> merge.execute(reader(3, 30)));
    assertFails(IllegalStateException.class, () -> table.scan().execute(allocator));
  }

  @Test
  void closeDuringACallLetsItFinish() {
    upsert().progress(progress -> table.close()).execute(batches(3, 30));

    assertThat(otherWriter().countRows()).isEqualTo(3);
  }

  @Test
  void closeThatRacesWithCallsOnlyEverReportsAClosedTable() {
    for (int round = 0; round < 30; round++) {
      LanceTable shared = otherWriter();
      CompletableFuture.delayedExecutor(round * 100L, TimeUnit.MICROSECONDS).execute(shared::close);

      assertThatThrownBy(
              () -> {
                while (true) {
                  assertThat(shared.countRows()).isEqualTo(2);
                }
              })
          .isInstanceOf(IllegalStateException.class);
    }
  }
}
