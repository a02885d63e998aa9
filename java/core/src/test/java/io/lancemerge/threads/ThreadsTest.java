package io.lancemerge.threads;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.ChildJvm;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Threads and class loaders that call the library, and then go. */
@Tag(ChildJvm.ANY_ARROW)
class ThreadsTest {
  @TempDir Path folder;

  private List<String> run(Class<?> program, String... flags) throws Exception {
    String[] all =
        Stream.concat(Stream.of(ChildJvm.OPENS), Stream.of(flags)).toArray(String[]::new);
    return ChildJvm.output(folder, program.getName(), ChildJvm.CLASS_PATH, all).lines().toList();
  }

  @Test
  void everyCallerMayEnd() throws Exception {
    assertThat(run(Programs.EachCallerEnds.class)).contains("rows: 1", "rows: 8");
  }

  @Test
  void poolMayShrinkAndGrow() throws Exception {
    assertThat(run(Programs.PoolShrinksAndGrows.class)).contains("rows: 14");
  }

  @Test
  void scanMayPassBetweenThreadsThatEnd() throws Exception {
    assertThat(run(Programs.ScanChangesThreads.class)).contains("rows: 40000");
  }

  @Test
  void scanMayBeClosedWhileAnotherThreadReadsIt() throws Exception {
    assertThat(run(Programs.ScanIsClosedWhileRead.class))
        .filteredOn("The scan is closed"::equals)
        .hasSize(20);
  }

  @Test
  void applicationsOnASharedLibraryAreCollected() throws Exception {
    assertThat(run(Programs.Redeploys.class, "-Down=" + Application.class.getName()))
        .contains("rows: 6", "collected: 3");
  }

  /** To collect such a loader would unload the library under the engine's threads. */
  @ParameterizedTest
  @ValueSource(strings = {"io.lancemerge.", "io.lancemerge.,org.apache.arrow."})
  void applicationsThatBringTheLibraryMayBeDroppedAndStayLoaded(String own) throws Exception {
    assertThat(run(Programs.Redeploys.class, "-Down=" + own)).contains("rows: 6", "collected: 0");
  }
}
