package io.lancemerge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** How a JVM of its own ended. A crash there fails one test, and not the run. */
public record ChildJvm(int status, String output) {
  public static final String OPENS = "--add-opens=java.base/java.nio=ALL-UNNAMED";
  public static final String CLASS_PATH = System.getProperty("java.class.path");

  /** The tag of slow tests that do not depend on Arrow's version, and so run with only one. */
  public static final String ANY_ARROW = "any-arrow";

  /** Runs {@code java} in a folder, which also gets the report of a crash. */
  public static ChildJvm run(Path folder, Duration patience, List<String> arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:-CreateCoredumpOnCrash"));
    command.addAll(arguments);
    Path output = Files.createTempFile(folder, "output", ".txt");
    Process jvm =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      boolean exited = jvm.waitFor(patience.toSeconds(), TimeUnit.SECONDS);
      String text = new String(Files.readAllBytes(output), UTF_8);
      assertThat(exited).as("the JVM exits after printing:%n%s", text).isTrue();
      return new ChildJvm(jvm.exitValue(), text);
    } finally {
      jvm.destroyForcibly();
    }
  }

  /** Runs a program that takes the folder and must succeed, and returns what it printed. */
  public static String output(Path folder, String program, String classPath, String... flags)
      throws IOException, InterruptedException {
    List<String> arguments = new ArrayList<>(List.of(flags));
    arguments.addAll(List.of("-cp", classPath, program, folder.toString()));
    ChildJvm ended = run(folder, Duration.ofMinutes(3), arguments);
    assertThat(ended.status()).as("the status after printing:%n%s", ended.output()).isZero();
    return ended.output();
  }
}
