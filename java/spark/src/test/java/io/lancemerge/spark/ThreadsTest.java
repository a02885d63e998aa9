package io.lancemerge.spark;

import static io.lancemerge.spark.ThreadPrograms.REAL_IDLE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Spark's threads come and go. Each program has a JVM of its own, where a crash fails one test. */
class ThreadsTest {
  @TempDir Path folder;

  @Test
  void streamsMayStartAndStopInOneSession() throws Exception {
    assertThat(run(ThreadPrograms.Streams.class)).contains("rows: 2", "rows: 3");
  }

  @Test
  void executorMayIdleUntilItsThreadsEndAndThenWork() throws Exception {
    assertThat(run(ThreadPrograms.IdleExecutor.class)).contains("rows: 100");
  }

  private List<String> run(Class<?> program) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:-CreateCoredumpOnCrash"));
    for (String opened : List.of("java.nio", "sun.nio.ch", "sun.util.calendar")) {
      command.add("--add-opens=java.base/" + opened + "=ALL-UNNAMED");
    }
    command.add("-D" + REAL_IDLE + "=" + Boolean.getBoolean(REAL_IDLE));
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(program.getName(), folder.toString()));
    Path output = folder.resolve("output.txt");
    Process jvm =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      boolean succeeded = jvm.waitFor(5, TimeUnit.MINUTES) && jvm.exitValue() == 0;
      String text = new String(Files.readAllBytes(output), UTF_8);
      assertThat(succeeded).as("the JVM succeeds after printing:%n%s", text).isTrue();
      return text.lines().toList();
    } finally {
      jvm.destroyForcibly();
    }
  }
}
