package io.lancemerge.conformance.property;

import static java.util.stream.Collectors.joining;

import io.lancemerge.DuplicateKeyException;
import io.lancemerge.InvalidInputException;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.conformance.DuckDb;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.property.Merge.Clause;
import io.lancemerge.conformance.property.Merge.Group;
import io.lancemerge.conformance.property.Merge.Key;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * A copy of the table in DuckDB, changed by its MERGE INTO, DELETE and UPDATE. Queries around those
 * statements supply what they lack: the choice among duplicates, the errors and the counts.
 */
final class Oracle {
  /** A result's figures. */
  record Counts(long inserted, long updated, long deleted, long skipped, long duplicates) {
    boolean changed() {
      return inserted + updated + deleted > 0;
    }
  }

  /** The counts of a merge that succeeds, or else the exceptions that it may throw. */
  record Verdict(Counts counts, Set<Class<?>> errors) {}

  private final DuckDb db;
  private final BufferAllocator allocator;
  private List<String> columns;

  Oracle(DuckDb db, ArrowReader rows, List<String> columns, BufferAllocator allocator)
      throws SQLException {
    this.db = db;
    this.allocator = allocator;
    this.columns = columns;
    db.load("stored", rows, allocator);
  }

  List<List<Object>> rows() throws SQLException {
    return db.rows("FROM stored", allocator);
  }

  void insert(Rows rows) throws SQLException {
    db.load("given", rows.reader(allocator), allocator);
    db.execute("INSERT INTO stored BY NAME FROM given");
  }

  /** Works out the change and, unless it is a dry run, applies it. */
  Verdict apply(Change change, boolean dryRun) throws SQLException {
    return change instanceof Merge merge
        ? merge(merge, dryRun)
        : statement((Statement) change, dryRun);
  }

  private Verdict statement(Statement statement, boolean dryRun) throws SQLException {
    String sql =
        statement.deletes()
            ? "DELETE FROM later"
            : "UPDATE later SET written = [true], " + MergeSql.assignments(statement.values());
    String arguments =
        statement.parameters().entrySet().stream()
            .map(e -> e.getKey() + " := " + e.getValue())
            .collect(joining(", "));
    copy("");
    db.execute("PREPARE change AS %s WHERE %s".formatted(sql, statement.predicate()));
    db.execute("EXECUTE change" + (arguments.isEmpty() ? "" : "(" + arguments + ")"));
    findChanged(statement, columns);
    long[] n = count("changed WHERE NOT deleted", "changed WHERE deleted");
    return conclude(statement, new Counts(0, n[0], n[1], 0, 0), columns, dryRun);
  }

  private Verdict merge(Merge merge, boolean dryRun) throws SQLException {
    List<String> after = new ArrayList<>(columns);
    String added = "";
    if (merge.enabled("evolveSchema") && !columns.contains("added")) {
      after.add("added");
      added = "NULL::INTEGER AS added,";
    }
    db.load("given", numbered(merge.source()).reader(allocator), allocator);
    copy(added);
    db.execute(
        """
        CREATE OR REPLACE TABLE kept AS FROM given source %s;
        CREATE OR REPLACE TABLE acts AS FROM (
          SELECT source.*, target.rid,
            CASE WHEN target.rid IS NULL THEN %s ELSE %s END AS act
          FROM kept source LEFT JOIN earlier target ON %s)
        WHERE act <> 'DoNothing'
        """
            .formatted(
                oneRowPerKey(merge),
                firstAction(merge, Group.NOT_MATCHED),
                firstAction(merge, Group.MATCHED),
                matches(merge)));

    Set<Class<?>> errors = clauseErrors(merge);
    if (!errors.isEmpty()) {
      // The library may meet a guard first, and there is no result here to test the guards on.
      if (merge.options().containsKey("scope")) {
        errors.add(InvalidInputException.class);
      }
      if (merge.options().containsKey("maxDeletedRows")) {
        errors.add(MergeAbortedException.class);
      }
      return new Verdict(null, errors);
    }

    db.execute(
        "MERGE INTO later AS target USING kept AS source ON %s %s"
            .formatted(
                matches(merge),
                merge.clauses().stream().map(c -> sql(c, merge, after)).collect(joining(" "))));
    if (merge.sql() != null) {
      runText(merge, after);
    }
    return conclude(merge, counts(merge, after), after, dryRun);
  }

  /** Makes two copies of the table with numbered rows, of which {@code later} is to be changed. */
  private void copy(String newColumns) throws SQLException {
    db.execute(
        """
        CREATE OR REPLACE TABLE earlier AS
          SELECT *, %s row_number() OVER () AS rid, [false] AS written FROM stored;
        CREATE OR REPLACE TABLE later AS FROM earlier
        """
            .formatted(newColumns));
  }

  /** The library's own text must give the rows of the statement that also marks what it writes. */
  private void runText(Merge merge, List<String> after) throws SQLException {
    String stored = String.join(", ", after);
    String given =
        merge.sql().stars()
            ? stored
            : merge.source().names().stream()
                .map(name -> name + " AS " + merge.sql().name(name))
                .collect(joining(", "));
    db.execute(
        """
        CREATE OR REPLACE TABLE items AS SELECT %1$s FROM earlier target WHERE %3$s;
        CREATE OR REPLACE TABLE news AS SELECT %2$s FROM kept;
        %4$s;
        INSERT INTO items SELECT %1$s FROM earlier target WHERE %3$s IS NOT TRUE
        """
            .formatted(stored, given, scope(merge), merge.sql().text()));
    String marked = "SELECT " + stored + " FROM later";
    long[] extra =
        count("(FROM items EXCEPT ALL " + marked + ")", "(" + marked + " EXCEPT ALL FROM items)");
    if (extra[0] + extra[1] > 0) {
      throw new AssertionError("In DuckDB, the text does not mean what it was made from");
    }
  }

  private Verdict conclude(Change change, Counts counts, List<String> after, boolean dryRun)
      throws SQLException {
    Set<Class<?>> errors = guardErrors(change, counts);
    if (errors.isEmpty() && counts.changed() && !dryRun) {
      columns = after;
      db.execute("CREATE OR REPLACE TABLE stored AS SELECT * EXCLUDE (rid, written) FROM later");
    }
    return new Verdict(counts, errors);
  }

  private Set<Class<?>> clauseErrors(Merge merge) throws SQLException {
    Set<Class<?>> errors = new HashSet<>();
    String byDefault = merge.sql() == null ? "FAIL" : "ALLOW_NEW";
    String repeated =
        merge.options().getOrDefault("duplicateKeys", byDefault).equals("ALLOW_NEW")
            ? "rid IS NOT NULL GROUP BY rid"
            : comparable(merge) + " GROUP BY " + sourceKeys(merge);
    long[] found =
        count(
            "acts WHERE act = 'Fail'",
            "(SELECT 1 FROM acts source WHERE " + repeated + " HAVING count(DISTINCT ord) > 1)");
    if (found[0] > 0) {
      errors.add(MergeAbortedException.class);
    }
    if (found[1] > 0) {
      errors.add(DuplicateKeyException.class);
    }
    return errors;
  }

  private Set<Class<?>> guardErrors(Change change, Counts counts) throws SQLException {
    Set<Class<?>> errors = new HashSet<>();
    if (change.options().containsKey("scope")
        && count("later target WHERE written[1] AND " + scope(change) + " IS NOT TRUE")[0] > 0) {
      errors.add(InvalidInputException.class);
    }
    if (change.options().get("maxDeletedRows") instanceof Integer most && counts.deleted() > most) {
      errors.add(MergeAbortedException.class);
    }
    return errors;
  }

  private void findChanged(Change change, List<String> compared) throws SQLException {
    String differs =
        change.enabled("skipUnchanged")
            ? each(compared, "later.# IS DISTINCT FROM earlier.#", " OR ")
            : "true";
    db.execute(
        """
        CREATE OR REPLACE TABLE changed AS
        SELECT rid, later.written IS NULL AS deleted FROM earlier LEFT JOIN later USING (rid)
        WHERE later.written IS NULL OR later.written[1] AND (%s)
        """
            .formatted(differs));
  }

  private Counts counts(Merge merge, List<String> compared) throws SQLException {
    findChanged(merge, compared);
    long[] n =
        count(
            "later WHERE rid IS NULL",
            "changed WHERE NOT deleted",
            "changed WHERE deleted",
            "(SELECT DISTINCT ord FROM acts JOIN changed USING (rid))",
            "kept");
    return new Counts(n[0], n[1], n[2], n[4] - n[0] - n[3], merge.source().all().size() - n[4]);
  }

  private static String sql(Clause clause, Merge merge, List<String> columns) {
    Map<String, String> values = new LinkedHashMap<>(merge.values(clause, columns));
    // Setting a list makes DuckDB rewrite the row. In place, it would not store -0.0 over 0.0.
    values.put("written", "[true]");
    String rows =
        switch (clause.group()) {
          case MATCHED -> "MATCHED";
          case NOT_MATCHED -> "NOT MATCHED";
          case BY_SOURCE -> "NOT MATCHED BY SOURCE AND " + scope(merge);
        };
    String action =
        switch (clause.action()) {
          case "Update", "UpdateAll" -> "UPDATE SET " + MergeSql.assignments(values);
          case "Insert", "InsertAll" ->
              "INSERT (%s) VALUES (%s)"
                  .formatted(
                      String.join(", ", values.keySet()), String.join(", ", values.values()));
          case "Delete" -> "DELETE";
          case "Fail" -> "ERROR";
          default -> "DO NOTHING";
        };
    return "WHEN %s AND %s THEN %s".formatted(rows, condition(clause), action);
  }

  private static String firstAction(Merge merge, Group group) {
    return merge.clauses().stream()
        .filter(clause -> clause.group() == group)
        .map(clause -> "WHEN %s THEN '%s' ".formatted(condition(clause), clause.action()))
        .collect(joining("", "CASE WHEN false THEN '' ", "END"));
  }

  private static String oneRowPerKey(Merge merge) {
    String order =
        switch ((String) merge.options().getOrDefault("duplicateKeys", "")) {
          case "KEEP_FIRST" -> "ord";
          case "KEEP_LAST" -> "ord DESC";
          default -> merge.options().containsKey("latestBy") ? "seq DESC NULLS LAST, ord DESC" : "";
        };
    return order.isEmpty()
        ? ""
        : "QUALIFY NOT (%s) OR row_number() OVER (PARTITION BY %s ORDER BY %s) = 1"
            .formatted(comparable(merge), sourceKeys(merge), order);
  }

  private static String sourceKeys(Merge merge) {
    return merge.keys().stream().map(Key::source).collect(joining(", "));
  }

  private static String comparable(Merge merge) {
    return merge.keys().stream()
        .map(key -> key.nullsMatch() ? "true" : key.source() + " IS NOT NULL")
        .collect(joining(" AND "));
  }

  private static String matches(Merge merge) {
    List<String> all = new ArrayList<>(merge.terms());
    merge.keys().forEach(key -> all.add(key.equality(true)));
    return each(all, "#", " AND ") + " AND " + scope(merge);
  }

  private static String scope(Change change) {
    String scope = (String) change.options().getOrDefault("scope", "true");
    return "(" + scope.replaceAll("\\bv\\b", "target.v") + ")";
  }

  private static String condition(Clause clause) {
    return clause.condition() == null ? "true" : "(" + clause.condition() + ")";
  }

  private static String each(Collection<String> names, String pattern, String separator) {
    return names.stream().map(n -> "(" + pattern.replace("#", n) + ")").collect(joining(separator));
  }

  private long[] count(String... relations) throws SQLException {
    return db.numbers("SELECT " + each(List.of(relations), "SELECT count(*) FROM #", ", "));
  }

  private static Rows numbered(Rows source) {
    List<Field> fields = new ArrayList<>(source.schema().getFields());
    fields.add(RandomRows.field("ord", "int64"));
    List<List<Object>> rows = new ArrayList<>();
    for (List<Object> row : source.all()) {
      List<Object> numbered = new ArrayList<>(row);
      numbered.add(rows.size());
      rows.add(numbered);
    }
    return new Rows(new Schema(fields), List.of(rows));
  }
}
