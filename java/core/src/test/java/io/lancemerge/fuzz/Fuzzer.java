package io.lancemerge.fuzz;

import io.lancemerge.LanceMergeException;
import io.lancemerge.SourceException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;

/**
 * The program that {@link FuzzTest} runs. It takes a kind of case, the first seed and the seed to
 * stop before, works in the current folder, and prints a line before and after each case.
 */
final class Fuzzer {
  static final String STARTED = "started ";
  static final String ACCEPTED = "accepted";
  static final String REFUSED = "refused";
  static final String SKIPPED = "skipped";
  static final String FINDING = "finding: ";

  private static final Map<String, Cases> KINDS =
      Map.of(
          "requests", new RequestCases(),
          "expressions", new ExpressionCases(),
          "vectors", new VectorCases());

  private static final long MAX_RESIDENT_KIB = 2 << 20;
  private static final long MAX_ARROW_BYTES = 256 << 20;
  private static final long HANG_NANOS = TimeUnit.SECONDS.toNanos(60);
  private static final int MAX_LINE = 2000;
  private static final Path STATUS = Path.of("/proc/self/status");

  private static volatile long caseStart = System.nanoTime();

  private Fuzzer() {}

  public static void main(String[] args) throws IOException {
    Thread guard = new Thread(Fuzzer::guard);
    guard.setDaemon(true);
    guard.start();
    Path sample = Files.createTempDirectory(Path.of(""), "sample").resolve("table.lance");
    SampleTable.create(sample);
    for (long seed = Long.parseLong(args[1]); seed < Long.parseLong(args[2]); seed++) {
      Path folder = Files.createDirectory(Path.of("case-" + seed));
      for (Path file : tree(sample)) {
        Files.copy(file, folder.resolve(sample.getParent().relativize(file)));
      }
      print(outcome(KINDS.get(args[0]), seed, folder.resolve(sample.getFileName())));
      tree(folder).stream().sorted(Comparator.reverseOrder()).forEach(f -> f.toFile().delete());
    }
  }

  private static String outcome(Cases cases, long seed, Path table) {
    caseStart = System.nanoTime();
    AtomicBoolean started = new AtomicBoolean();
    Consumer<String> describe =
        input -> {
          started.set(true);
          print(STARTED + seed + " " + input);
        };
    try {
      // Never closed, because Arrow's own reader leaks on some damaged streams.
      cases.run(new Dice(seed), table, new RootAllocator(MAX_ARROW_BYTES), describe);
      return ACCEPTED;
    } catch (Throwable e) {
      if (!started.get()) {
        // Arrow Java cannot build or write some nestings of its own types.
        return SKIPPED + " " + seed + " " + e;
      }
      Throwable reason = e instanceof IOException && e.getCause() != null ? e.getCause() : e;
      return isTyped(reason) ? REFUSED + " " + reason : FINDING + reason;
    }
  }

  /** A panic while the engine imports a reader's batch looks like a failure of that reader. */
  private static boolean isTyped(Throwable failure) {
    if (failure instanceof SourceException && failure.getCause() != null) {
      return Stream.of(failure.getCause().getStackTrace())
          .limit(1)
          .noneMatch(frame -> frame.getClassName().startsWith("io.lancemerge.internal."));
    }
    return failure instanceof LanceMergeException
        && failure.getClass() != LanceMergeException.class;
  }

  /**
   * Ends the process when it hangs or passes the memory cap. A limit on its address space would
   * count what the JVM and the allocator only reserve.
   */
  private static void guard() {
    try {
      while (System.nanoTime() - caseStart < HANG_NANOS && peakKib() < MAX_RESIDENT_KIB) {
        Thread.sleep(20);
      }
      print(FINDING + (peakKib() < MAX_RESIDENT_KIB ? "it hangs" : "it passes the memory cap"));
    } catch (IOException | InterruptedException e) {
      e.printStackTrace();
    }
    Runtime.getRuntime().halt(1);
  }

  /** Zero on a system that does not tell. */
  private static long peakKib() throws IOException {
    return !Files.exists(STATUS)
        ? 0
        : Files.readAllLines(STATUS).stream()
            .filter(line -> line.startsWith("VmHWM"))
            .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
            .sum();
  }

  private static List<Path> tree(Path folder) {
    try (Stream<Path> files = Files.walk(folder)) {
      return files.toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void print(String text) {
    String line = text.length() > MAX_LINE ? text.substring(0, MAX_LINE) + "..." : text;
    System.out.println(line.replaceAll("\\p{Cntrl}", " "));
  }
}
