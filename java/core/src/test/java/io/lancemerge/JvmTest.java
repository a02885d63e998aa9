package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Starts JVMs that are set up as users' are, rightly or wrongly. */
class JvmTest {
  private static final String OPENS = "--add-opens=java.base/java.nio=ALL-UNNAMED";
  private static final String CLASS_PATH = System.getProperty("java.class.path");

  @TempDir Path folder;

  private String run(Class<?> program, String classPath, String... flags) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of(flags));
    command.addAll(List.of("-cp", classPath, program.getName(), folder.toString()));
    Path output = folder.resolve("output.txt");
    Process jvm =
        new ProcessBuilder(command)
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      assertThat(jvm.waitFor(60, TimeUnit.SECONDS)).as("the JVM exits").isTrue();
      String text = Files.readString(output);
      assertThat(jvm.exitValue()).as(text).isZero();
      return text;
    } finally {
      jvm.destroyForcibly();
    }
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
