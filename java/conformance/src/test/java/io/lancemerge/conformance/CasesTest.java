package io.lancemerge.conformance;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.Source;
import io.lancemerge.conformance.cases.Calls;
import io.lancemerge.conformance.cases.Case;
import io.lancemerge.conformance.cases.CaseFiles;
import io.lancemerge.conformance.cases.CaseRunner;
import io.lancemerge.conformance.cases.Step;
import io.lancemerge.conformance.cases.Tables;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the files under tests/cases through the Java API. */
class CasesTest {
  /** Gives generated cases, too, every kind of source instead of one. */
  private static final boolean EXHAUSTIVE = Boolean.getBoolean("conformance.exhaustive");

  /** Keeps only the runs whose name contains this text. */
  private static final String FILTER = System.getProperty("conformance.filter", "");

  private static DuckDb duckDb;

  @TempDir Path folder;

  @BeforeAll
  static void startDuckDb() throws SQLException {
    duckDb = new DuckDb();
  }

  @AfterAll
  static void stopDuckDb() throws SQLException {
    duckDb.close();
  }

  static Stream<Arguments> runs() {
    return Stream.concat(
            CaseFiles.merges().stream().flatMap(test -> runsOf(test, true)),
            CaseFiles.generated().stream().flatMap(test -> runsOf(test, EXHAUSTIVE)))
        .filter(run -> (run.get()[0] + ", from " + run.get()[1]).contains(FILTER));
  }

  @ParameterizedTest(name = "{0}, from {1}")
  @MethodSource("runs")
  void holds(Case test, SourceKind kind) {
    try (Sources sources = new Sources(folder, duckDb)) {
      CaseRunner.run(test, folder, (uri, table, step) -> run(uri, table, step, kind, sources));
    } catch (Exception | AssertionError e) {
      throw new AssertionError(test + ", from " + kind + ": " + e, e);
    }
  }

  private static Stream<Arguments> runsOf(Case test, boolean everyKind) {
    List<SourceKind> kinds =
        Arrays.stream(SourceKind.values())
            .filter(kind -> !test.except().contains(kind.label()))
            .filter(kind -> test.steps().stream().allMatch(step -> kind.carries(step.source())))
            .toList();
    SourceKind one = kinds.get(Math.floorMod(test.name().hashCode(), kinds.size()));
    return (everyKind ? kinds.stream() : Stream.of(one)).map(kind -> Arguments.of(test, kind));
  }

  private static Object run(
      String uri, LanceTable table, Step step, SourceKind kind, Sources sources) throws Exception {
    List<Object> calls = new ArrayList<>(step.calls());
    if (step.meanwhile() != null) {
      calls.add(Map.of("progress", new Race(() -> runOtherWriter(uri, step.meanwhile(), sources))));
    }
    if (step.keys() == null) {
      return Calls.apply(table.insert(), calls).execute(sources.of(kind, step.source()));
    }
    MergeInsertBuilder merge =
        Calls.apply(table.mergeInsert(step.keys().toArray(String[]::new)), calls);
    Source source = sources.of(kind, step.source());
    return step.dryRun() ? merge.dryRun(source) : merge.execute(source);
  }

  private static void runOtherWriter(String uri, Step step, Sources sources) throws Exception {
    try (LanceTable table = LanceTable.open(uri, Tables.NO_SYNC)) {
      run(uri, table, step, SourceKind.LIST, sources);
    }
  }
}
