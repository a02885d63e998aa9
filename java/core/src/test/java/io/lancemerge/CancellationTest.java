package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CancellationTest extends TableFixture {
  private void assertInterrupted(ThrowingCallable call) {
    assertFails(MergeAbortedException.class, call).hasMessageContaining("interrupted");
    assertThat(Thread.interrupted()).as("the interrupt flag").isTrue();
    assertRows("1:10", "2:20");
  }

  /** Gives a few batches, has the caller interrupted from another thread, and then blocks. */
  private TestReader blockingReader(Thread caller) {
    return reader(
        (root, index) -> {
          if (index == 3) {
            CompletableFuture.runAsync(caller::interrupt);
            Thread.sleep(Long.MAX_VALUE);
          }
          fill(root, 100 + index, 0);
          return true;
        });
  }

  @Test
  void threadThatIsAlreadyInterruptedStartsNothing() {
    TestReader reader = reader(3, 30);
    Thread.currentThread().interrupt();

    assertInterrupted(() -> upsert().execute(reader));
    assertThat(reader.loads).hasValue(0);
  }

  @Test
  void interruptReachesAReaderThatBlocks() {
    assertInterrupted(() -> upsert().execute(blockingReader(Thread.currentThread())));
  }

  @Test
  void interruptReachesAPartitionsThread() {
    Thread caller = Thread.currentThread();
    Source source = Source.partitioned(List.of(() -> reader(3, 30), () -> blockingReader(caller)));

    assertInterrupted(() -> upsert().execute(source));
  }

  @Test
  void readerThatEndsEarlyOnAnInterruptCommitsNoPartialSource() {
    TestReader givesUp =
        reader(
            (root, index) -> {
              if (index == 1) {
                Thread.currentThread().interrupt();
              }
              fill(root, 3, 30);
              return index == 0;
            });

    assertInterrupted(() -> table.insert().execute(givesUp));
  }

  @Test
  void interruptStopsAnEndlessInsertAndRemovesItsFiles() {
    TestReader endless =
        reader(
            (root, index) -> {
              if (index == 50) {
                Thread.currentThread().interrupt();
              }
              fill(root, range(0, BATCH_ROWS, id -> id));
              return true;
            });

    assertInterrupted(() -> table.insert().maxRowsPerFile(BATCH_ROWS).execute(endless));
  }

  @ParameterizedTest
  @EnumSource
  void interruptAtTheStartOfAnyPhaseCommitsNothing(Phase phase) {
    assertInterrupted(() -> mergeThatAt(phase, progress -> Thread.currentThread().interrupt()));
  }

  @ParameterizedTest
  @EnumSource
  void listenerCancelsAtTheStartOfAnyPhase(Phase phase) {
    assertFails(MergeAbortedException.class, () -> mergeThatAt(phase, Progress::cancel))
        .hasMessageContaining("listener")
        .hasNoCause();
    assertThat(Thread.currentThread().isInterrupted()).isFalse();
  }

  @Test
  void whatAListenerThrowsIsTheCause() {
    RuntimeException failure = new IllegalStateException("no terminal");
    ProgressListener listener =
        progress -> {
          throw failure;
        };

    assertFails(MergeAbortedException.class, () -> mergeThatAt(Phase.COMMIT, listener))
        .cause()
        .isSameAs(failure);
  }

  private void mergeThatAt(Phase phase, ProgressListener action) {
    upsert()
        .progress(
            progress -> {
              if (progress.phase() == phase) {
                action.onProgress(progress);
              }
            })
        .execute(() -> reader(2, 21, 3, 30));
  }
}
