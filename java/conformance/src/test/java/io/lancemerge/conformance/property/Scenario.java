package io.lancemerge.conformance.property;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceMergeException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import io.lancemerge.StatementBuilder;
import io.lancemerge.conformance.DuckDb;
import io.lancemerge.conformance.Race;
import io.lancemerge.conformance.Sources;
import io.lancemerge.conformance.cases.Calls;
import io.lancemerge.conformance.cases.Cells;
import io.lancemerge.conformance.cases.Folders;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.cases.Tables;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;

/** One random table, and several changes through one handle, each compared with the oracle. */
final class Scenario {
  private final Dice dice;
  private final int scale;
  private final RandomRows rows;
  private final RandomMerges merges;
  private final Sources sources;
  private final Path path;
  private final Map<String, Long> tally;
  private final List<String> history = new ArrayList<>();
  private Oracle oracle;

  Scenario(long seed, Path folder, Sources sources, Map<String, Long> tally) {
    this.dice = new Dice(seed);
    this.scale =
        dice.percent(90) ? dice.pick(List.of(4, 12, 40)) : dice.percent(70) ? 1500 : 20_000;
    this.rows = new RandomRows(dice, scale);
    this.merges = new RandomMerges(dice, rows);
    this.sources = sources;
    this.path = folder.resolve("target.lance");
    this.tally = tally;
  }

  /** What has happened so far, to explain a failure. */
  String history() {
    return String.join("\n", history);
  }

  /** Starts from a copy of the template, which has indices, or from a new table if it is null. */
  void run(Path template, DuckDb db) throws Exception {
    if (template == null) {
      LanceTable.create(path.toString(), rows.schema(), Tables.NO_SYNC).close();
    } else {
      Folders.copy(template, path);
    }
    try (LanceTable table = open()) {
      history.add("table " + table.schema() + " from " + template);
      List<String> columns = table.schema().getFields().stream().map(Field::getName).toList();
      oracle =
          new Oracle(db, table.scan().execute(sources.allocator()), columns, sources.allocator());
      append(table);
      if (template != null && dice.percent(80)) {
        maintain(table, "optimizeIndices");
      }
      for (int remaining = 2 + dice.below(5); remaining > 0; remaining--) {
        change(table, dice.percent(25));
        if (dice.percent(20)) {
          otherWriter();
        }
      }
    }
  }

  private LanceTable open() {
    return LanceTable.open(path.toString(), Tables.NO_SYNC);
  }

  private void otherWriter() throws Exception {
    try (LanceTable table = open()) {
      switch (dice.below(6)) {
        case 0 -> maintain(table, "compact");
        case 1 -> maintain(table, "optimizeIndices");
        case 2 -> append(table);
        default -> change(table, false);
      }
    }
  }

  private void maintain(LanceTable table, String call) throws SQLException {
    history.add(call);
    Calls.invoke(table, call);
    compareRows(table);
  }

  private void append(LanceTable table) throws SQLException {
    Rows more = rows.rows(table.schema(), dice.percent(70), 100, 4);
    history.add(
        "append " + (more.all().size() > 40 ? more.all().size() + " rows" : more.batches()));
    Tables.append(table, more, sources.allocator());
    oracle.insert(more);
  }

  /** A merge that the builder's methods describe first has a dry run as SQL. */
  private void change(LanceTable table, boolean raced) throws Exception {
    Change change = merges.next(table.schema());
    if (change instanceof Merge merge && merge.sql() == null) {
      check(table, merges.spelled(merge, table.schema()), false, true);
    }
    check(table, change, raced, !raced && dice.percent(5));
  }

  /** The oracle runs after the library, and so after any writer that won a race against it. */
  private void check(LanceTable table, Change change, boolean raced, boolean dryRun)
      throws Exception {
    history.add((dryRun ? "dry run " : raced ? "raced " : "") + change);
    Race race = new Race(this::otherWriter);
    long version = table.version();
    MergeResult result;
    try {
      result = execute(table, change, raced ? race : null, dryRun);
    } catch (LanceMergeException e) {
      if (!oracle.apply(change, true).errors().contains(e.getClass())) {
        throw e;
      }
      note(e.getClass().getSimpleName(), true);
      compareRows(table);
      return;
    }
    history.add("gave " + result);

    Oracle.Verdict verdict = oracle.apply(change, dryRun);
    assertThat(verdict.errors()).as("exceptions that were due").isEmpty();
    assertThat(counts(result)).isEqualTo(verdict.counts());
    assertThat(result.numSourceRows())
        .isEqualTo(change instanceof Merge merge ? merge.source().all().size() : 0);
    if (!race.happened()) {
      assertThat(table.version())
          .isEqualTo(version + (verdict.counts().changed() && !dryRun ? 1 : 0));
    }
    compareRows(table);
    note("calls that lost a race", result.numAttempts() > 1);
    note("calls that spilled", result.bytesSpilled() > 0);
  }

  private MergeResult execute(LanceTable table, Change change, Race race, boolean dryRun)
      throws Exception {
    try {
      return change instanceof Merge merge
          ? merge(table, merge, race, dryRun)
          : statement(table, (Statement) change, race, dryRun);
    } finally {
      RandomMerges.SPEED_UPS.forEach(name -> System.clearProperty(property(name)));
    }
  }

  private MergeResult merge(LanceTable table, Merge merge, Race race, boolean dryRun)
      throws Exception {
    MergeInsertBuilder builder = merge.builder(table);
    if (race != null) {
      builder.progress(race);
    }
    if (dice.percent(25)) {
      builder.maxRowsPerFile(1 + scale / 5);
    }
    Source source = sources.of(merge.kind(), merge.given());
    if (dice.percent(20)) {
      source = source.withRowCount(dice.pick(List.of(0L, 5L, 1_000_000_000L)));
    }
    force(merge);
    note("merges", true);
    note("merges as SQL", merge.sql() != null);
    note("merges with further ON terms", !merge.terms().isEmpty());
    if (dice.percent(20)) {
      checkSpeedUps(builder.explain(source), merge);
    }
    return dryRun ? builder.dryRun(source) : builder.execute(source);
  }

  private MergeResult statement(LanceTable table, Statement statement, Race race, boolean dryRun) {
    StatementBuilder builder = statement.builder(table);
    if (race != null) {
      builder.progress(race);
    }
    force(statement);
    note(statement.deletes() ? "deletes" : "updates", true);
    return dryRun ? builder.dryRun() : builder.execute();
  }

  private static void force(Change change) {
    change.tuning().forEach((name, on) -> System.setProperty(property(name), on.toString()));
  }

  private void checkSpeedUps(String plan, Merge merge) {
    String used = plan.lines().filter(line -> line.contains("speed-ups:")).findAny().orElseThrow();
    for (String name : RandomMerges.SPEED_UPS) {
      boolean shown = used.replace(" ", "").contains(name.toLowerCase(Locale.ROOT));
      assertThat(shown && !merge.tuning().getOrDefault(name, true))
          .as("%s is forced off, in %s", name, used)
          .isFalse();
      note("sampled plans with " + name, shown);
    }
  }

  private void compareRows(LanceTable table) throws SQLException {
    List<List<Object>> actual = Cells.sorted(Tables.read(table, sources.allocator()));
    List<List<Object>> expected = Cells.sorted(oracle.rows());
    int same = 0;
    while (same < Math.min(actual.size(), expected.size())
        && actual.get(same).equals(expected.get(same))) {
      same++;
    }
    assertThat(actual.stream().skip(same).limit(5).toList())
        .as("sorted rows after the first %d", same)
        .isEqualTo(expected.stream().skip(same).limit(5).toList());
  }

  private void note(String event, boolean happened) {
    tally.merge(event, happened ? 1L : 0L, Long::sum);
  }

  private static String property(String speedUp) {
    return "lancemerge.tuning." + speedUp;
  }

  private static Oracle.Counts counts(MergeResult result) {
    return new Oracle.Counts(
        result.numInsertedRows(),
        result.numUpdatedRows(),
        result.numDeletedRows(),
        result.numSkippedRows(),
        result.numDuplicateRows());
  }
}
