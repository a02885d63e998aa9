package io.lancemerge.conformance.property;

import io.lancemerge.conformance.DuckDb;
import io.lancemerge.conformance.Sources;
import io.lancemerge.conformance.cases.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Runs the property test's scenarios by seed. With templates, every odd seed starts from one. */
public final class Scenarios implements AutoCloseable {
  private final DuckDb db = new DuckDb();
  private final Map<String, Long> tally = new TreeMap<>();
  private final List<Path> templates;

  /** Templates are tables with key columns id and perhaps id2, and payloads as in RandomRows. */
  public Scenarios(List<Path> templates) throws SQLException {
    this.templates = templates;
  }

  /** Runs one scenario, and throws an error that tells its whole story if it fails. */
  public void run(long seed) throws IOException {
    Path template = seed % 2 == 0 ? null : templates.get((int) (seed / 2 % templates.size()));
    Path folder = Files.createTempDirectory("lance-merge-property");
    Scenario scenario = null;
    try (Sources sources = new Sources(folder, db)) {
      scenario = new Scenario(seed, folder, sources, tally);
      scenario.run(template, db);
      tally.merge("scenarios", 1L, Long::sum);
    } catch (Exception | AssertionError e) {
      String history = scenario == null ? "" : scenario.history();
      throw new AssertionError("seed " + seed + ": " + e + "\n" + history, e);
    } finally {
      Folders.delete(folder);
    }
  }

  /** How often each event of note has happened. */
  public Map<String, Long> tally() {
    return tally;
  }

  @Override
  public void close() throws SQLException {
    db.close();
  }
}
