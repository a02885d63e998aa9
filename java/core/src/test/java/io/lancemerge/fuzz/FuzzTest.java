package io.lancemerge.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.ChildJvm;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Random input either works or gets one of the typed exceptions: no crash, hang or runaway memory.
 * {@code -Dfuzz.cases} sets the number of cases of each kind, and {@code -Dfuzz.seed} the first.
 */
class FuzzTest {
  private static final long FIRST = Long.getLong("fuzz.seed", 0);
  private static final long CASES = Long.getLong("fuzz.cases", 200);

  /** With this many cases, a generator whose input is all accepted or all refused is broken. */
  private static final long ENOUGH_FOR_BOTH = 100;

  @TempDir Path folder;

  private final List<String> findings = new ArrayList<>();
  private long accepted;
  private long refused;
  private long skipped;

  @Test
  @Tag(ChildJvm.ANY_ARROW)
  void requests() throws Exception {
    assertEveryFailureIsTyped("requests");
  }

  @Test
  @Tag(ChildJvm.ANY_ARROW)
  void expressions() throws Exception {
    assertEveryFailureIsTyped("expressions");
  }

  @Test
  void vectors() throws Exception {
    assertEveryFailureIsTyped("vectors");
  }

  private void assertEveryFailureIsTyped(String kind) throws Exception {
    long next = FIRST;
    while (next < FIRST + CASES) {
      next = runFrom(kind, next);
    }

    System.out.printf(
        "%s: %d accepted, %d refused, %d skipped%n", kind, accepted, refused, skipped);
    assertThat(findings).withFailMessage(() -> String.join("\n", findings)).isEmpty();
    assertThat(accepted + refused + skipped).isEqualTo(CASES);
    if (CASES >= ENOUGH_FOR_BOTH) {
      assertThat(List.of(accepted, refused)).allMatch(count -> count >= CASES / 10);
      assertThat(skipped).isLessThan(CASES / 5);
    }
  }

  /** Runs cases until the last or until the JVM dies, and returns the next seed. */
  private long runFrom(String kind, long first) throws Exception {
    List<String> arguments = new ArrayList<>(List.of(ChildJvm.OPENS, "-Xmx256m"));
    arguments.addAll(List.of("-cp", ChildJvm.CLASS_PATH, Fuzzer.class.getName()));
    arguments.addAll(List.of(kind, String.valueOf(first), String.valueOf(FIRST + CASES)));
    ChildJvm ended = ChildJvm.run(folder, Duration.ofMinutes(CASES + 1), arguments);

    String started = null;
    for (String line : ended.output().lines().toList()) {
      if (line.startsWith(Fuzzer.STARTED)) {
        started = line.substring(Fuzzer.STARTED.length());
      } else if (line.startsWith(Fuzzer.FINDING)) {
        findings.add("seed " + started + "\n  " + line);
      }
      accepted += line.startsWith(Fuzzer.ACCEPTED) ? 1 : 0;
      refused += line.startsWith(Fuzzer.REFUSED) ? 1 : 0;
      skipped += line.startsWith(Fuzzer.SKIPPED) ? 1 : 0;
    }
    assertThat(started).as("a case starts in:%n%s", ended.output()).isNotNull();
    if (ended.status() == 0) {
      return FIRST + CASES;
    }
    String end = ended.output().substring(ended.output().lastIndexOf(Fuzzer.STARTED + started));
    findings.add("the JVM ended with status " + ended.status() + " after it " + end);
    return Long.parseLong(started.split(" ")[0]) + 1;
  }
}
