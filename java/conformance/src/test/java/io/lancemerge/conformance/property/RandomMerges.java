package io.lancemerge.conformance.property;

import io.lancemerge.conformance.SourceKind;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.property.Merge.Clause;
import io.lancemerge.conformance.property.Merge.Group;
import io.lancemerge.conformance.property.Merge.Key;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Random merges, deletes and updates, in SQL that means the same to DataFusion and DuckDB. */
final class RandomMerges {
  static final List<String> SPEED_UPS =
      List.of("prefilter", "writeWhileMatching", "summaries", "index", "directReads", "denseJoin");
  static final Pattern REFERENCE = Pattern.compile("(source|target)\\.(\\w+)");

  private static final List<String> CONDITIONS =
      List.of(
          "source.v > target.v",
          "source.v IS DISTINCT FROM target.v",
          "source.v % 2 = 0 OR target.s = 'a'",
          "source.s = target.s",
          "source.op = 'D'",
          "source.op <> 'D'",
          "source.v IS NULL",
          "source.v IN (0, 2, NULL)",
          "source.id IS NOT NULL",
          "target.v BETWEEN 1 AND 40",
          "target.v % 3 = 0",
          "target.s LIKE 'l%' OR target.v IS NULL",
          "target.p.x = 1",
          "target.l IS NULL",
          "1 = 1",
          "1 = 0");
  private static final List<String> PREDICATES =
      List.of(
          "target.v = $n",
          "target.v < $n",
          "target.v IN (1, $n, 70)",
          "NOT (target.v > $n)",
          "target.v IS NULL",
          "target.id IS NULL",
          "target.s = 'a'");
  private static final Map<String, List<String>> VALUES =
      Map.of(
          "v",
          List.of(
              "source.v",
              "target.v + source.v",
              "coalesce(source.v, target.v)",
              "CASE WHEN source.v > 1 THEN source.v * 2 ELSE -1 END",
              "target.v - 1",
              "target.v",
              "2",
              "NULL"),
          "s",
          List.of("source.s", "target.s || source.s", "CAST(target.v AS VARCHAR)", "'a'", "NULL"),
          "f",
          List.of("source.f", "target.f + 1", "NULL"),
          "l",
          List.of("source.l", "NULL"),
          "p",
          List.of("source.p", "target.p", "NULL"));

  private final Dice dice;
  private final RandomRows rows;

  RandomMerges(Dice dice, RandomRows rows) {
    this.dice = dice;
    this.rows = rows;
  }

  Change next(Schema table) {
    return dice.percent(20) ? statement(table) : merge(table, dice.percent(50));
  }

  private Merge merge(Schema table, boolean asSql) {
    List<String> columns = names(table.getFields());
    boolean partial = dice.percent(35);
    List<Field> fields = new ArrayList<>(table.getFields());
    fields.removeIf(f -> partial && !RandomRows.isKey(f.getName()) && dice.percent(50));
    fields.replaceAll(
        f -> f.getName().equals("v") && dice.percent(20) ? RandomRows.field("v", "int32") : f);
    List<String> readable = new ArrayList<>(names(fields));
    readable.add("op");

    boolean plain = dice.percent(30);
    List<Key> keys = keys(names(fields), asSql);
    List<String> terms = asSql ? terms(new Sides(readable, columns)) : List.of();
    List<Clause> clauses = plain ? upsert() : clauses(readable, columns, asSql);
    Map<String, Object> options = new LinkedHashMap<>();
    addDuplicatePolicy(options);
    if (!plain || dice.percent(30)) {
      addSemanticOptions(options, table);
    }
    addExecutionOptions(options);

    Map<String, String> renamed = new LinkedHashMap<>();
    keys.stream()
        .filter(key -> asSql && dice.percent(30))
        .forEach(key -> renamed.put(key.column(), "their_" + key.column()));
    boolean readsOp = (clauses + " " + terms).contains("source.op");
    boolean stars =
        !asSql
            || renamed.isEmpty() && !readsOp && readable.containsAll(columns) && dice.percent(85);
    addExtraColumns(fields, options, readsOp, stars && stores(clauses), columns);

    // Whether an update that changes nothing is one of two duplicates is left open.
    boolean picksOne = options.containsKey("latestBy") || options.toString().contains("KEEP_");
    boolean unique = !picksOne && (options.containsKey("skipUnchanged") || dice.percent(75));
    int bound = options.containsKey("scope") ? 20 : 100;
    Rows source = rows.rows(new Schema(dice.shuffled(fields)), unique, bound, 12);
    List<SourceKind> kinds =
        List.of(SourceKind.values()).stream().filter(kind -> kind.carries(source)).toList();
    Merge merge =
        new Merge(source, dice.pick(kinds), keys, terms, clauses, options, tuning(), null);
    return asSql
        ? merge.spelled(MergeSql.of(merge, columns, renamed, stars, dice), options)
        : merge;
  }

  /** A builder's merge as SQL. */
  Merge spelled(Merge merge, Schema table) {
    List<String> columns = names(table.getFields());
    List<String> given = merge.source().names();
    boolean stars = given.containsAll(columns) && !given.contains("op");
    Map<String, Object> options = new LinkedHashMap<>(merge.options());
    if (!stars && options.remove("evolveSchema") != null) {
      options.put("ignoreExtraColumns", true);
    }
    return merge.spelled(MergeSql.of(merge, columns, Map.of(), stars, dice), options);
  }

  /** Only a statement can treat each key's NULL differently, compute a key, or match on values. */
  private List<Key> keys(List<String> source, boolean asSql) {
    boolean nullsMatch = dice.percent(20);
    List<Key> keys = new ArrayList<>();
    for (String column : dice.shuffled(source)) {
      if (RandomRows.isKey(column) || asSql && column.matches("[vs]") && dice.percent(8)) {
        boolean nulls = asSql && dice.percent(20) ? !nullsMatch : nullsMatch;
        String value = "source." + column;
        if (asSql && !nulls && source.contains("v") && dice.percent(20)) {
          value = "CASE WHEN source.v <> 1 THEN " + value + " END";
        }
        keys.add(new Key(column, value, nulls));
      }
    }
    return keys;
  }

  private List<String> terms(Sides sides) {
    List<String> choices = new ArrayList<>(sides.readable(CONDITIONS));
    // That would be one more key.
    choices.remove("source.s = target.s");
    return dice.shuffled(choices).subList(0, dice.pick(List.of(0, 0, 1, 1, 2)));
  }

  private Statement statement(Schema table) {
    List<String> columns = names(table.getFields());
    Sides sides = new Sides(List.of(), columns);
    String predicate = dice.pick(sides.readable(dice.percent(50) ? PREDICATES : CONDITIONS));
    if (dice.percent(40)) {
      String other = dice.pick(sides.readable(CONDITIONS));
      predicate = "(%s) %s (%s)".formatted(predicate, dice.pick(List.of("AND", "OR")), other);
    }
    Map<String, String> values = new LinkedHashMap<>();
    Map<String, Object> options = new LinkedHashMap<>();
    if (dice.percent(60)) {
      values.putAll(values(sides, columns, false));
      values.replaceAll((name, sql) -> sql.equals("2") ? "$n + 1" : sql.replace("target.", ""));
      maybe(options, 25, "skipUnchanged", true);
    } else {
      maybe(options, 15, "maxDeletedRows", 0, 2, 10);
    }
    addExecutionOptions(options);
    Map<String, Integer> parameters =
        (predicate + values).contains("$n") ? Map.of("n", dice.below(4)) : Map.of();
    return new Statement(values, predicate.replace("target.", ""), parameters, options, tuning());
  }

  private static List<Clause> upsert() {
    return List.of(
        new Clause(Group.MATCHED, "UpdateAll", null, null),
        new Clause(Group.NOT_MATCHED, "InsertAll", null, null));
  }

  private List<Clause> clauses(List<String> readable, List<String> target, boolean asSql) {
    List<Clause> clauses = new ArrayList<>();
    while (clauses.isEmpty()) {
      for (Group group : Group.values()) {
        Sides sides =
            new Sides(
                group == Group.BY_SOURCE ? List.of() : readable,
                group == Group.NOT_MATCHED ? List.of() : target);
        int count = dice.percent(group == Group.BY_SOURCE ? 65 : 15) ? 0 : 1 + dice.below(3);
        for (int i = 0; i < count; i++) {
          boolean conditional = i < count - 1 || dice.percent(group == Group.BY_SOURCE ? 75 : 35);
          clauses.add(clause(group, conditional, sides, target, asSql));
        }
      }
    }
    return clauses;
  }

  private Clause clause(
      Group group, boolean conditional, Sides sides, List<String> columns, boolean asSql) {
    List<String> actions =
        switch (group) {
          case MATCHED ->
              List.of("UpdateAll", "UpdateAll", "Update", "Update", "Delete", "DoNothing");
          case NOT_MATCHED -> List.of("InsertAll", "Insert");
          case BY_SOURCE -> List.of("Delete", "Update");
        };
    String action = dice.pick(actions);
    if (asSql && conditional && dice.percent(10)) {
      action = "DoNothing";
    } else if (group == Group.MATCHED && dice.percent(3)) {
      action = "Fail";
    }
    Map<String, String> values =
        action.matches("Update|Insert") ? values(sides, columns, action.equals("Insert")) : null;
    String condition = conditional ? dice.pick(sides.readable(CONDITIONS)) : null;
    return new Clause(group, action, condition, values);
  }

  private Map<String, String> values(Sides sides, List<String> columns, boolean withKeys) {
    Map<String, String> values = new LinkedHashMap<>();
    for (String column : dice.shuffled(columns)) {
      if (RandomRows.isKey(column) && withKeys) {
        values.put(column, "source." + column);
      } else if (VALUES.containsKey(column) && (values.isEmpty() || dice.percent(40))) {
        values.put(column, dice.pick(sides.readable(VALUES.get(column))));
      }
    }
    return values;
  }

  private void addDuplicatePolicy(Map<String, Object> options) {
    if (dice.percent(15)) {
      options.put("latestBy", List.of("seq"));
    } else {
      maybe(options, 45, "duplicateKeys", "FAIL", "KEEP_FIRST", "KEEP_LAST", "ALLOW_NEW");
    }
  }

  private void addSemanticOptions(Map<String, Object> options, Schema table) {
    maybe(options, 15, "scope", "v < 60", "v < 60 OR v IS NULL");
    maybe(options, 8, "maxDeletedRows", 0, 2, 10);
    // Whether writing one zero over the other changes a key is left open.
    if (table.getFields().stream()
        .noneMatch(
            f -> RandomRows.isKey(f.getName()) && f.getType() instanceof ArrowType.FloatingPoint)) {
      maybe(options, 25, "skipUnchanged", true);
    }
  }

  private void addExecutionOptions(Map<String, Object> options) {
    maybe(options, 60, "parallelism", 1, 2, 3, 8);
    maybe(options, 60, "memoryLimit", 1 << 20, 1 << 20, 1 << 20, 4 << 20);
    maybe(options, 60, "writeMode", "AUTO", "REWRITE_ROWS", "REWRITE_COLUMNS");
    maybe(options, 10, "useIndex", false);
  }

  private void addExtraColumns(
      List<Field> fields,
      Map<String, Object> options,
      boolean readsOp,
      boolean mayEvolve,
      List<String> columns) {
    if (readsOp) {
      fields.add(RandomRows.field("op"));
    }
    if (options.containsKey("latestBy")) {
      fields.add(RandomRows.field("seq"));
    }
    if (!columns.contains("added") && dice.percent(10)) {
      fields.add(RandomRows.field("added"));
      options.put(mayEvolve && dice.percent(70) ? "evolveSchema" : "ignoreExtraColumns", true);
    }
  }

  private static boolean stores(List<Clause> clauses) {
    return clauses.stream().anyMatch(clause -> clause.action().endsWith("All"));
  }

  private Map<String, Boolean> tuning() {
    Map<String, Boolean> tuning = new LinkedHashMap<>();
    SPEED_UPS.stream()
        .filter(name -> dice.percent(75))
        .forEach(n -> tuning.put(n, dice.percent(60)));
    return tuning;
  }

  private void maybe(Map<String, Object> options, int percent, String name, Object... values) {
    if (dice.percent(percent)) {
      options.put(name, dice.pick(List.of(values)));
    }
  }

  private static List<String> names(List<Field> fields) {
    return fields.stream().map(Field::getName).toList();
  }

  /** The columns that a clause may read. */
  private record Sides(List<String> source, List<String> target) {
    List<String> readable(List<String> expressions) {
      return expressions.stream()
          .filter(
              sql ->
                  REFERENCE
                      .matcher(sql)
                      .results()
                      .allMatch(
                          r ->
                              (r.group(1).equals("source") ? source : target).contains(r.group(2))))
          .toList();
    }
  }
}
