package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.lancemerge.InvalidInputException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.SourceException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Tasks run in this JVM, so they can count in static fields. */
class FailureTest extends SparkFixture {
  private static final AtomicInteger RUNNING = new AtomicInteger();
  private static final AtomicInteger ROWS = new AtomicInteger();

  private List<Path> before;

  @BeforeEach
  void createTable() throws IOException {
    table().insert().execute(range(0, 10, 1, "0"));
    before = files();
    ROWS.set(0);
    spreadOut(true);
  }

  @Test
  void retriedTasksDoubleNoRow() {
    FilterFunction<Row> failsOnce =
        row -> {
          if (row.getLong(0) % 100 == 99 && TaskContext.get().attemptNumber() == 0) {
            ROWS.incrementAndGet();
            throw new IOException("first attempt");
          }
          return true;
        };

    table().insert().execute(range(100, 400, 3, "1").filter(failsOnce));
    upsert().execute(range(300, 500, 2, "2").filter(failsOnce));

    assertThat(ROWS).hasValue(5);
    assertThat(values()).hasSize(410).containsEntry(299L, 1L).containsEntry(399L, 2L);
  }

  @Test
  void aFailedJobKeepsItsCauseAndLeavesNoFile() throws IOException {
    String data = uri() + "/data";
    FilterFunction<Row> failsLast =
        row -> {
          if (row.getLong(0) == 399) {
            // The other partitions have written their files.
            await().until(() -> new File(data).list().length >= 4);
            throw new IOException("the last row is bad");
          }
          return true;
        };

    assertThatThrownBy(() -> table().insert().execute(range(0, 400, 4, "1").filter(failsLast)))
        .isInstanceOf(SourceException.class)
        .hasMessageContaining("the last row is bad")
        .hasRootCauseInstanceOf(IOException.class);
    assertThatThrownBy(() -> upsert().execute(range(0, 400, 4, "raise_error('no value')")))
        .isInstanceOf(SourceException.class)
        .hasMessageContaining("no value");
    assertThat(files()).isEqualTo(before);
  }

  @Test
  @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void aFailureWithoutAMessageEndsTheCall() throws IOException {
    FilterFunction<Row> fails =
        row -> {
          IOException cause = new IOException();
          throw new SourceException(cause.getMessage(), cause);
        };

    assertThatThrownBy(() -> upsert().execute(range(0, 1, 1, "1").filter(fails)))
        .isInstanceOf(SourceException.class)
        .hasRootCauseInstanceOf(IOException.class);
    assertThat(files()).isEqualTo(before);
  }

  @Test
  void badInputIsNotRetried() throws IOException {
    FilterFunction<Row> counts = row -> ROWS.incrementAndGet() > 0;
    Dataset<Row> source = range(0, 1, 1, "1").filter(counts);

    assertThatThrownBy(() -> upsert().execute(source.selectExpr("id + 0.5D AS id", "v")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContainingAll("id", "0.5");
    assertThatThrownBy(() -> table().insert().execute(source.selectExpr("id", "v / 2 AS v")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("0.5");
    assertThat(ROWS).hasValue(2);

    assertThatThrownBy(() -> table().mergeInsert("absent").whenMatchedDelete().execute(source))
        .isInstanceOf(InvalidInputException.class);
    assertThat(ROWS).as("a bad merge starts no job").hasValue(2);
    assertThat(files()).isEqualTo(before);
  }

  @Test
  void aListenerCancelsTheJob() throws IOException {
    SparkMergeBuilder merge =
        upsert()
            .progress(
                progress -> {
                  if (RUNNING.get() > 0) {
                    progress.cancel();
                  }
                });

    assertAborted(() -> merge.execute(endless()));
  }

  @Test
  void anInterruptCancelsTheJobsBeneathTheSourceToo() throws IOException {
    onceRunning(Thread.currentThread()::interrupt);

    assertAborted(
        () -> {
          try {
            return upsert().execute(endless().repartition(2));
          } finally {
            assertThat(Thread.interrupted()).isTrue();
          }
        });
  }

  @Test
  void theCallersJobTagCancelsTheCall() throws IOException {
    SPARK.sparkContext().addJobTag("nightly");
    onceRunning(() -> SPARK.sparkContext().cancelJobsWithTag("nightly"));
    try {
      assertAborted(() -> table().insert().execute(endless()));
    } finally {
      SPARK.sparkContext().clearJobTags();
    }
  }

  private static Dataset<Row> endless() {
    FilterFunction<Row> waits =
        row -> {
          RUNNING.incrementAndGet();
          try {
            Thread.sleep(Long.MAX_VALUE);
            return true;
          } finally {
            RUNNING.decrementAndGet();
          }
        };
    return range(0, 1, 1, "1").filter(waits);
  }

  private static void onceRunning(Runnable action) {
    CompletableFuture.runAsync(() -> await().until(() -> RUNNING.get() > 0)).thenRun(action);
  }

  private void assertAborted(Callable<?> call) throws IOException {
    assertThatThrownBy(call::call).isInstanceOf(MergeAbortedException.class);
    await().until(() -> RUNNING.get() == 0);
    assertThat(files()).isEqualTo(before);
  }
}
