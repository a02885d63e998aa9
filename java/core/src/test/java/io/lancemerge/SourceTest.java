package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.function.LongFunction;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class SourceTest extends TableFixture {
  @Test
  void partitionsAreReadAtOnceEachOnOneDaemonThread() {
    CyclicBarrier bothReading = new CyclicBarrier(2);
    Set<Thread> threads = ConcurrentHashMap.newKeySet();
    LongFunction<ReaderSupplier> partition =
        id ->
            () -> {
              Thread opener = Thread.currentThread();
              threads.add(opener);
              return reader(
                  (root, index) -> {
                    assertThat(Thread.currentThread()).isSameAs(opener);
                    if (index == 0) {
                      bothReading.await(20, TimeUnit.SECONDS);
                    }
                    fill(root, id, id * 10);
                    return index == 0;
                  });
            };

    upsert()
        .parallelism(2)
        .execute(Source.partitioned(List.of(partition.apply(3), partition.apply(4))));

    assertRows("1:10", "2:20", "3:30", "4:40");
    assertThat(threads).hasSize(2).allMatch(Thread::isDaemon);
  }

  @Test
  void sourceOrderIsTheOrderOfThePartitions() {
    List<ReaderSupplier> partitions =
        LongStream.range(0, 40).<ReaderSupplier>mapToObj(v -> () -> reader(1, v)).toList();

    upsert().duplicateKeys(DuplicateKeys.KEEP_LAST).execute(Source.partitioned(partitions));

    assertRows("1:39", "2:20");
  }

  @Test
  void noPartitionsIsAnEmptySource() {
    assertThat(upsert().execute(Source.partitioned(List.of())).numSourceRows()).isZero();
  }

  @Test
  void failingPartitionStopsTheOthers() {
    CountDownLatch blocked = new CountDownLatch(1);
    IOException failure = new IOException("partition 1 is gone");
    TestReader.Batches waits =
        (root, index) -> {
          blocked.countDown();
          Thread.sleep(Long.MAX_VALUE);
          return false;
        };
    TestReader.Batches fails =
        (root, index) -> {
          blocked.await();
          throw failure;
        };
    Source source = Source.partitioned(List.of(() -> reader(waits), () -> reader(fails)));

    assertFails(SourceException.class, () -> upsert().parallelism(2).execute(source))
        .cause()
        .isSameAs(failure);
  }

  @Test
  void partitionsMustShareASchema() {
    Source source =
        Source.partitioned(
            List.of(() -> reader(3, 30), () -> SourceKind.project(this, List.of("id"), 4, 40)));

    assertFails(InvalidInputException.class, () -> upsert().execute(source))
        .hasMessageContaining("schema");
  }

  @Test
  void projectableSourceIsAskedOnlyForWhatTheMergeNeeds() {
    List<List<String>> requests = new ArrayList<>();
    Source source =
        Source.projectable(
            SCHEMA,
            columns -> {
              requests.add(columns);
              return SourceKind.project(this, columns, 1, 11);
            });

    table.mergeInsert("id").whenMatchedDelete().execute(source);

    assertRows("2:20");
    assertThat(requests).containsExactly(List.of("id"));
  }

  @Test
  void projectableSourceThatOmitsAColumnIsRefused() {
    Source source = Source.projectable(SCHEMA, c -> SourceKind.project(this, List.of("id"), 1, 11));

    assertFails(InvalidInputException.class, () -> upsert().execute(source));
  }

  @Test
  void oneShotSourceServesOneCall() {
    Source source = Source.oneShot(reader(3, 30));
    upsert().execute(source);

    assertFails(InvalidInputException.class, () -> upsert().execute(source.withRowCount(1)))
        .hasMessageContaining("used up");
    assertFails(InvalidInputException.class, () -> upsert().explain(source));
  }

  @Test
  void supplierThatChangesWithinAnAttemptNeverGivesAMixedResult() {
    int rows = 300_000;
    ReaderSupplier shifting =
        () -> {
          long from = readers.size() + 1L;
          return rangeReader(from, from + rows, id -> from);
        };
    MergeInsertBuilder merge =
        table
            .mergeInsert("id")
            .whenMatchedUpdateAll("source.v <> target.v")
            .whenNotMatchedInsertAll()
            .memoryLimit(2 * MIB);

    assertFails(SourceException.class, () -> merge.execute(shifting));
    assertThat(readers).hasSize(2);
  }
}
