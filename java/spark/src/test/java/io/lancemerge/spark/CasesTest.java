package io.lancemerge.spark;

import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.lancemerge.conformance.Race;
import io.lancemerge.conformance.cases.Calls;
import io.lancemerge.conformance.cases.Case;
import io.lancemerge.conformance.cases.CaseFiles;
import io.lancemerge.conformance.cases.CaseRunner;
import io.lancemerge.conformance.cases.Step;
import io.lancemerge.conformance.cases.Tables;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the files under tests/cases through Spark, with a partition for each batch of a source. */
class CasesTest extends SparkFixture {
  /** Runs every generated case instead of one in {@link #SAMPLE}. */
  private static final boolean EXHAUSTIVE = Boolean.getBoolean("conformance.exhaustive");

  private static final int SAMPLE = 16;

  /** Each case on the executors, and some on the driver as well, where they run as in one JVM. */
  static Stream<Arguments> cases() {
    return Stream.concat(
            CaseFiles.merges().stream(),
            CaseFiles.generated().stream()
                .filter(test -> EXHAUSTIVE || test.name().hashCode() % SAMPLE == 0))
        .filter(test -> test.name().contains(System.getProperty("conformance.filter", "")))
        .flatMap(
            test ->
                Stream.of(true, false)
                    .filter(spread -> spread || EXHAUSTIVE || test.name().length() % 4 == 0)
                    .map(spread -> Arguments.of(test, spread)));
  }

  @ParameterizedTest(name = "{0}, spread: {1}")
  @MethodSource("cases")
  void holds(Case test, boolean spread) {
    // Files are counted as one process writes them.
    boolean countsFiles =
        test.steps().stream()
            .anyMatch(step -> !step.outcome().counts().getOrDefault("files", "0").equals("0"));
    sizes(spread ? 0 : 1 << 25, countsFiles ? 1 << 26 : 2000);
    assumeFalse(test.except().contains("supplier"), "a Dataset can be read again");
    try {
      test.steps().forEach(CasesTest::source);
    } catch (CaseRows.Inexpressible e) {
      Assumptions.abort(e.getMessage());
    }
    try {
      CaseRunner.run(test, folder, (uri, table, step) -> run(uri, step));
    } catch (Exception | AssertionError e) {
      throw new AssertionError(test + ": " + e, e);
    }
  }

  private static Object run(String uri, Step step) {
    SparkLance table = SparkLance.table(uri, Tables.NO_SYNC);
    List<Object> calls = new ArrayList<>(step.calls());
    if (step.meanwhile() != null) {
      calls.add(Map.of("progress", new Race(() -> run(uri, step.meanwhile()))));
    }
    if (step.keys() == null) {
      return Calls.apply(table.insert(), calls).execute(source(step));
    }
    SparkMergeBuilder merge =
        Calls.apply(table.mergeInsert(step.keys().toArray(String[]::new)), calls);
    return step.dryRun() ? merge.dryRun(source(step)) : merge.execute(source(step));
  }

  private static Dataset<Row> source(Step step) {
    List<List<Row>> batches = CaseRows.batches(step.source());
    return SPARK.createDataFrame(
        context().parallelize(batches, Math.max(1, batches.size())).flatMap(List::iterator),
        CaseRows.schema(step.source().schema().getFields()));
  }
}
