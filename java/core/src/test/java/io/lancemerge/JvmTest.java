package io.lancemerge;

import static io.lancemerge.ChildJvm.CLASS_PATH;
import static io.lancemerge.ChildJvm.OPENS;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Starts JVMs that are set up as users' are, rightly or wrongly. */
class JvmTest {
  @TempDir Path folder;

  private String run(Class<?> program, String classPath, String... flags) throws Exception {
    return ChildJvm.output(folder, program.getName(), classPath, flags);
  }

  @Test
  void exitsWithATableOpenAndLogsNothingByDefault() throws Exception {
    assertThat(run(ChildPrograms.LeavesTableOpen.class, CLASS_PATH, OPENS))
        .contains("rows: 1")
        .doesNotContain("io.lancemerge.engine");
  }

  @Test
  void engineLogsReachSlf4j() throws Exception {
    String debug = "-Dorg.slf4j.simpleLogger.log.io.lancemerge.engine=debug";

    assertThat(run(ChildPrograms.LeavesTableOpen.class, CLASS_PATH, OPENS, debug))
        .contains("[main] DEBUG io.lancemerge.engine - lance");
  }

  @Test
  void worksInTwoChildClassLoaders() throws Exception {
    assertThat(run(ChildPrograms.TwoClassLoaders.class, CLASS_PATH, OPENS))
        .containsSubsequence("rows: 1", "rows: 1");
  }

  @Test
  void missingAddOpensIsExplainedEveryTime() throws Exception {
    assertThat(run(ChildPrograms.PrintsFailure.class, CLASS_PATH))
        .containsSubsequence("1: ", OPENS, "2: ", OPENS);
  }

  @Test
  void missingAllocatorIsExplainedEveryTime() throws Exception {
    String withoutAllocator =
        Stream.of(CLASS_PATH.split(File.pathSeparator))
            .filter(entry -> !entry.contains("arrow-memory-unsafe"))
            .collect(Collectors.joining(File.pathSeparator));

    assertThat(run(ChildPrograms.PrintsFailure.class, withoutAllocator, OPENS))
        .containsSubsequence("1: ", "arrow-memory-unsafe", "2: ", "arrow-memory-unsafe");
  }

  @Test
  void unusableTempFolderIsExplained() throws Exception {
    String temp = "-Djava.io.tmpdir=" + Files.createFile(folder.resolve("not-a-folder"));

    assertThat(run(ChildPrograms.PrintsFailure.class, CLASS_PATH, OPENS, temp))
        .containsSubsequence("1: ", "not-a-folder", "-Djava.io.tmpdir=FOLDER");
  }

  @Test
  void fileThatIsNoLibraryIsExplained() throws Exception {
    Path file = Files.writeString(folder.resolve("fake.bin"), "not a library");

    assertThat(
            run(
                ChildPrograms.PrintsFailure.class,
                CLASS_PATH,
                OPENS,
                "-Dlancemerge.library.path=" + file))
        .containsSubsequence("2: The native library did not load", "fake.bin", "mvn");
  }
}
