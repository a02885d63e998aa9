package io.lancemerge.conformance.property;

import io.lancemerge.conformance.cases.CaseFiles;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random merges, deletes and updates give what DuckDB's statements give. */
class PropertyTest {
  private static Scenarios scenarios;

  @BeforeAll
  static void start() throws Exception {
    Path fixtures = CaseFiles.tests().resolve("fixtures");
    scenarios =
        new Scenarios(
            List.of(
                fixtures.resolve("indexed-key.lance"), fixtures.resolve("indexed-value.lance")));
  }

  @AfterAll
  static void stop() throws Exception {
    scenarios.close();
  }

  static LongStream seeds() {
    long first = Long.getLong("property.seed", 0);
    return LongStream.range(first, first + Long.getLong("property.count", 60));
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void agreesWithDuckDb(long seed) throws Exception {
    scenarios.run(seed);
  }
}
