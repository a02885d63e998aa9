package io.lancemerge.conformance.cases;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.lancemerge.LanceMergeException;
import io.lancemerge.LanceTable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.types.pojo.Field;

/** Runs a case's steps through an engine, and checks all that they return and leave behind. */
public final class CaseRunner {
  /** Something that can merge and insert. */
  @FunctionalInterface
  public interface Engine {
    /** Runs the step on the table at {@code uri}, which is open as {@code table}. */
    Object run(String uri, LanceTable table, Step step) throws Exception;
  }

  private static final Map<String, String> ACCESSORS =
      Map.of(
          "inserted", "numInsertedRows",
          "updated", "numUpdatedRows",
          "deleted", "numDeletedRows",
          "skipped", "numSkippedRows",
          "duplicates", "numDuplicateRows",
          "attempts", "numAttempts",
          "files", "numFilesWritten",
          "alreadyApplied", "alreadyApplied");

  private final Path path;
  private final LanceTable table;
  private final Engine engine;
  private final BufferAllocator allocator;
  private Rows expected;

  private CaseRunner(Path path, LanceTable table, Engine engine, BufferAllocator allocator) {
    this.path = path;
    this.table = table;
    this.engine = engine;
    this.allocator = allocator;
  }

  /** Runs a case on a new table inside the folder. */
  public static void run(Case test, Path folder, Engine engine) throws Exception {
    Path path = folder.resolve("target.lance");
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = open(test, path, allocator)) {
      CaseRunner runner = new CaseRunner(path, table, engine, allocator);
      runner.expected = test.table();
      runner.checkTable(Map.of());
      for (Step step : test.steps()) {
        runner.run(step);
      }
    }
  }

  private static LanceTable open(Case test, Path path, BufferAllocator allocator)
      throws IOException {
    if (test.fixture() == null) {
      return Tables.create(path, test.table(), allocator);
    }
    Folders.copy(CaseFiles.tests().resolve("fixtures").resolve(test.fixture()), path);
    return LanceTable.open(path.toString(), Tables.NO_SYNC);
  }

  private void run(Step step) throws Exception {
    Step.Outcome outcome = step.outcome();
    long version = table.version() + (step.meanwhile() == null ? 0 : 1);
    List<Path> files = Folders.files(path);
    if (outcome.error() != null) {
      checkError(catchThrowable(() -> engine.run(path.toString(), table, step)), outcome);
    } else {
      Object result = engine.run(path.toString(), table, step);
      checkCounts(result, step);
      checkBytes(result, step, files);
      version += commits(step) ? 1 : 0;
      assertThat(Calls.invoke(result, "version")).as("the result's version").isEqualTo(version);
    }
    assertThat(table.version()).as("the table's version").isEqualTo(version);
    if (step.meanwhile() == null && !commits(step)) {
      assertThat(Folders.files(path)).as("the table's files").isEqualTo(files);
    }
    expected = outcome.rows() == null ? expected : outcome.rows();
    checkTable(outcome.queries());
    for (Object call : step.maintain()) {
      Calls.invoke(table, call);
      checkTable(outcome.queries());
    }
  }

  private static boolean commits(Step step) {
    Map<String, String> counts = step.outcome().counts();
    if (step.dryRun() || step.outcome().error() != null || counts.containsKey("alreadyApplied")) {
      return false;
    }
    return step.uses("idempotent")
        || step.uses("overwrite")
        || Stream.of("inserted", "updated", "deleted").anyMatch(counts::containsKey);
  }

  private static void checkError(Throwable thrown, Step.Outcome outcome) {
    assertThat(thrown).as("the " + outcome.error()).isInstanceOf(LanceMergeException.class);
    assertThat(thrown.getClass().getSimpleName()).as("%s", thrown).isEqualTo(outcome.error());
    assertThat(outcome.mentions()).as("the case's mentions").isNotEmpty();
    assertThat(thrown.getMessage())
        .contains(outcome.mentions())
        .doesNotContain(".rs:", ".cargo", "panicked", "Internal error");
  }

  private static void checkCounts(Object result, Step step) {
    Map<String, String> counts = new HashMap<>(Map.of("inserted", "0", "alreadyApplied", "false"));
    if (step.keys() != null) {
      Stream.of("updated", "deleted", "skipped", "duplicates").forEach(c -> counts.put(c, "0"));
    }
    counts.putAll(step.outcome().counts());
    Map<String, String> actual = new HashMap<>();
    counts.keySet().forEach(c -> actual.put(c, Calls.invoke(result, ACCESSORS.get(c)).toString()));
    assertThat(actual).as("%s", result).isEqualTo(counts);
    if (counts.get("alreadyApplied").equals("false")) {
      assertThat(Calls.invoke(result, "numSourceRows"))
          .as("%s", result)
          .isEqualTo((long) step.source().all().size());
    }
  }

  private void checkBytes(Object result, Step step, List<Path> before) throws IOException {
    if (step.meanwhile() != null) {
      return;
    }
    List<Path> written =
        Folders.files(path).stream()
            .filter(file -> file.getParent().endsWith("data") && !before.contains(file))
            .toList();
    assertThat(Calls.invoke(result, "numFilesWritten")).isEqualTo((long) written.size());
    assertThat(Calls.invoke(result, "bytesWritten"))
        .as("bytesWritten")
        .isEqualTo(written.stream().mapToLong(file -> file.toFile().length()).sum());
  }

  private void checkTable(Map<String, Rows> queries) {
    assertThat(describe(table.schema().getFields()))
        .as("the table's columns")
        .isEqualTo(describe(expected.schema().getFields()));
    checkRows("the table", Tables.read(table, allocator), expected);
    assertThat(table.countRows()).isEqualTo(expected.all().size());
    queries.forEach(
        (filter, rows) ->
            checkRows(filter, Cells.read(table.scan().filter(filter).execute(allocator)), rows));
  }

  private void checkRows(String what, List<List<Object>> actual, Rows rows) {
    assertThat(Cells.sorted(actual))
        .as("rows of %s", what)
        .isEqualTo(Cells.sorted(rows.decoded(allocator)));
  }

  private static List<String> describe(List<Field> fields) {
    return Types.flatten(fields)
        .map(f -> f.getName() + ": " + f.getType() + (f.isNullable() ? "" : " not null"))
        .toList();
  }
}
