package io.lancemerge.stores;

import static io.lancemerge.stores.Counts.adding;
import static io.lancemerge.stores.Counts.ones;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.lancemerge.ChildJvm;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.Phase;
import io.lancemerge.StorageException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.TableOptions;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.protocol.OpenOptions;
import java.io.Serializable;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Credentials that expire, against a store that then refuses them. */
@Tag(ChildJvm.ANY_ARROW)
@Timeout(60)
class CredentialsTest {
  private static final long SHORT = 1000;
  private static final long HOUR = 3_600_000;

  private final Set<Thread> askers = ConcurrentHashMap.newKeySet();
  private final AtomicInteger asked = new AtomicInteger();
  private MockBucket bucket = new MockBucket("gs");
  private volatile Supplier<Map<String, String>> answer = () -> bucket.issue(SHORT);

  /** Each table's thread ends, once nothing uses that table. */
  @AfterEach
  void close() throws InterruptedException {
    bucket.close();
    for (Thread thread : askers) {
      assertThat(thread.isDaemon()).isTrue();
      thread.join();
    }
  }

  private TableOptions options() {
    return TableOptions.builder()
        .storageOptions(bucket.endpoint())
        .credentials(
            () -> {
              askers.add(Thread.currentThread());
              asked.incrementAndGet();
              return answer.get();
            })
        .build();
  }

  private LanceTable table() {
    return LanceTable.openOrCreate(bucket.location("t"), Counts.SCHEMA, options());
  }

  @ParameterizedTest
  @ValueSource(strings = {"gs", "s3"})
  void mergeOutlivesItsKeys(String scheme) {
    bucket.close();
    bucket = new MockBucket(scheme);
    Set<Phase> pauses = EnumSet.of(Phase.MATCH, Phase.COMMIT);
    try (LanceTable table = table()) {
      adding(table).execute(ones(1));
      adding(table)
          .progress(
              progress -> {
                if (pauses.remove(progress.phase())) {
                  bucket.outlastKeys();
                }
              })
          .execute(ones(1, 2));

      assertThat(pauses).isEmpty();
      assertThat(Counts.of(table)).isEqualTo(Map.of(1L, 2L, 2L, 1L));
    }
  }

  @Test
  void idleTableAsksOnlyWhenItIsUsedAgain() {
    try (LanceTable table = table()) {
      int before = asked.get();
      bucket.outlastKeys();
      assertThat(asked).hasValue(before);

      assertThat(table.version()).isEqualTo(1);
    }
  }

  @Test
  void keysThatLastAreAskedForOnce() {
    answer = () -> bucket.issue(HOUR);
    try (LanceTable table = table()) {
      adding(table).execute(ones(1));
    }

    assertThat(asked).hasValue(1);
  }

  @Test
  void scanOutlivesItsKeysAndItsTable() throws Exception {
    int rows = 300;
    try (RootAllocator allocator = new RootAllocator()) {
      ArrowReader scan;
      try (LanceTable table = table()) {
        table.insert().maxRowsPerFile(1).execute(ones(LongStream.range(0, rows).toArray()));
        scan = table.scan().execute(allocator);
      }
      try (scan) {
        scan.loadNextBatch();
        int read = scan.getVectorSchemaRoot().getRowCount();
        bucket.outlastKeys();
        int before = asked.get();
        while (scan.loadNextBatch()) {
          read += scan.getVectorSchemaRoot().getRowCount();
        }

        assertThat(read).isEqualTo(rows);
        assertThat(asked).hasValueGreaterThan(before);
      }
    }
  }

  @Test
  void supplierThatFailsIsBridgedThenNamedAndAskedAgain() {
    RuntimeException down = new IllegalStateException("the vault is sealed");
    // The key is due halfway through its life.
    answer = () -> bucket.issue(3 * SHORT);
    try (LanceTable table = table()) {
      int before = asked.get();
      answer =
          () -> {
            throw down;
          };
      while (asked.get() == before) {
        assertThat(table.version()).isEqualTo(1);
      }

      bucket.outlastKeys();
      assertThatThrownBy(() -> adding(table).execute(ones(1)))
          .isInstanceOf(StorageException.class)
          .hasMessageContainingAll("credentials supplier", "the vault is sealed")
          .hasCauseReference(down);

      answer = () -> bucket.issue(HOUR);
      adding(table).execute(ones(1));
      assertThat(Counts.of(table)).isEqualTo(Map.of(1L, 1L));
    }
  }

  @Test
  void badFirstAnswerIsNamed() {
    Error broken = new NoClassDefFoundError("Vault");
    answer =
        () -> {
          throw broken;
        };
    assertThatThrownBy(this::table).isInstanceOf(StorageException.class).hasCauseReference(broken);
    answer = () -> null;
    assertThatThrownBy(this::table).hasMessageContaining("returned null");
    answer = () -> Collections.singletonMap("token", null);
    assertThatThrownBy(this::table).hasMessageContaining("null for token");
    answer = () -> bucket.issue(-1);
    assertThatThrownBy(this::table)
        .isInstanceOf(StorageException.class)
        .hasMessageContaining("have expired");
    answer = () -> Map.of("google_storage_token", "unused", MockBucket.EXPIRY, "tomorrow");
    assertThatThrownBy(this::table)
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContainingAll(MockBucket.EXPIRY, "tomorrow");
    answer = () -> bucket.issue(HOUR);
    assertThatThrownBy(() -> LanceTable.open(bucket.location("none"), options()))
        .isInstanceOf(TableNotFoundException.class);
  }

  @Test
  void waitForTheSupplierCanBeInterrupted() {
    Thread caller = Thread.currentThread();
    Semaphore release = new Semaphore(0);
    answer =
        () -> {
          caller.interrupt();
          release.acquireUninterruptibly();
          return bucket.issue(HOUR);
        };

    assertThatThrownBy(this::table).isInstanceOf(MergeAbortedException.class);
    assertThat(Thread.interrupted()).isTrue();
    release.release();
  }

  @Test
  void renewedKeyIsMasked() {
    try (LanceTable table = table()) {
      bucket.outlastKeys();
      bucket.refusesWrites = true;

      Throwable refusal = catchThrowable(() -> adding(table).execute(ones(1)));

      assertThat(refusal).isInstanceOf(StorageException.class);
      assertThat(Counts.trace(refusal))
          .contains("Refused Bearer ***")
          .doesNotContain(bucket.issued);
    }
  }

  private record Fixed(String token) implements Supplier<Map<String, String>>, Serializable {
    @Override
    public Map<String, String> get() {
      return Map.of("token", token);
    }
  }

  private static OpenOptions sent(Supplier<Map<String, String>> supplier) {
    return Access.get().openOptions(TableOptions.builder().credentials(supplier).build());
  }

  @Test
  void supplierTravelsWithItsOptionsOrIsRefusedByName() throws Exception {
    OpenOptions options = sent(new Fixed("a"));
    options.checkSerializable();

    assertThat(Counts.shipped(options, OpenOptions.class))
        .isEqualTo(options)
        .hasSameHashCodeAs(options)
        .isNotEqualTo(sent(new Fixed("b")));
    assertThatThrownBy(sent(answer)::checkSerializable)
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContainingAll("CredentialsTest", "Serializable");
  }
}
