package io.lancemerge.conformance.property;

import io.lancemerge.conformance.SourceKind;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.property.Merge.Clause;
import io.lancemerge.conformance.property.Merge.Group;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Random merges, in SQL that means the same to DataFusion and DuckDB. */
final class RandomMerges {
  static final List<String> SPEED_UPS =
      List.of("prefilter", "writeWhileMatching", "summaries", "index", "directReads", "denseJoin");

  private static final Pattern REFERENCE = Pattern.compile("(source|target)\\.(\\w+)");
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

  Merge next(Schema table) {
    List<String> keys =
        dice.shuffled(names(table.getFields())).stream().filter(RandomRows::isKey).toList();
    boolean partial = dice.percent(35);
    List<Field> fields = new ArrayList<>(table.getFields());
    fields.removeIf(f -> partial && !keys.contains(f.getName()) && dice.percent(50));
    fields.replaceAll(
        f -> f.getName().equals("v") && dice.percent(20) ? RandomRows.field("v", "int32") : f);

    boolean plain = dice.percent(30);
    List<Clause> clauses = plain ? upsert() : clauses(names(fields), names(table.getFields()));
    Map<String, Object> options = new LinkedHashMap<>();
    addDuplicatePolicy(options);
    if (!plain || dice.percent(30)) {
      addSemanticOptions(options, table);
    }
    addExecutionOptions(options);
    addExtraColumns(fields, clauses, options, table);

    // Whether an update that changes nothing is one of two duplicates is left open.
    boolean picksOne = options.containsKey("latestBy") || options.toString().contains("KEEP_");
    boolean unique = !picksOne && (options.containsKey("skipUnchanged") || dice.percent(75));
    int bound = options.containsKey("scope") ? 20 : 100;
    Rows source = rows.rows(new Schema(dice.shuffled(fields)), unique, bound, 12);
    List<SourceKind> kinds =
        List.of(SourceKind.values()).stream().filter(kind -> kind.carries(source)).toList();
    return new Merge(source, dice.pick(kinds), keys, clauses, options, tuning());
  }

  private static List<Clause> upsert() {
    return List.of(
        new Clause(Group.MATCHED, "UpdateAll", null, null),
        new Clause(Group.NOT_MATCHED, "InsertAll", null, null));
  }

  private List<Clause> clauses(List<String> source, List<String> target) {
    List<String> readable = new ArrayList<>(source);
    readable.add("op");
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
          clauses.add(clause(group, conditional, sides, target));
        }
      }
    }
    return clauses;
  }

  private Clause clause(Group group, boolean conditional, Sides sides, List<String> columns) {
    List<String> actions =
        switch (group) {
          case MATCHED ->
              List.of("UpdateAll", "UpdateAll", "Update", "Update", "Delete", "DoNothing");
          case NOT_MATCHED -> List.of("InsertAll", "Insert");
          case BY_SOURCE -> List.of("Delete", "Update");
        };
    String action = group == Group.MATCHED && dice.percent(3) ? "Fail" : dice.pick(actions);
    Map<String, String> values = null;
    if (action.equals("Update") || action.equals("Insert")) {
      values = new LinkedHashMap<>();
      for (String column : dice.shuffled(columns)) {
        if (RandomRows.isKey(column) && action.equals("Insert")) {
          values.put(column, "source." + column);
        } else if (VALUES.containsKey(column) && (values.isEmpty() || dice.percent(40))) {
          values.put(column, dice.pick(sides.readable(VALUES.get(column))));
        }
      }
    }
    String condition = conditional ? dice.pick(sides.readable(CONDITIONS)) : null;
    return new Clause(group, action, condition, values);
  }

  private void addDuplicatePolicy(Map<String, Object> options) {
    if (dice.percent(15)) {
      options.put("latestBy", List.of("seq"));
    } else {
      maybe(options, 45, "duplicateKeys", "FAIL", "KEEP_FIRST", "KEEP_LAST", "ALLOW_NEW");
    }
  }

  private void addSemanticOptions(Map<String, Object> options, Schema table) {
    maybe(options, 25, "nullKeysMatch", true);
    maybe(options, 15, "scope", "target.v < 60", "target.v < 60 OR target.v IS NULL");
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
      List<Field> fields, List<Clause> clauses, Map<String, Object> options, Schema table) {
    if (clauses.toString().contains("source.op")) {
      fields.add(RandomRows.field("op"));
    }
    if (options.containsKey("latestBy")) {
      fields.add(RandomRows.field("seq"));
    }
    if (!names(table.getFields()).contains("added") && dice.percent(10)) {
      fields.add(RandomRows.field("added"));
      boolean stores = clauses.stream().anyMatch(clause -> clause.action().endsWith("All"));
      options.put(stores && dice.percent(70) ? "evolveSchema" : "ignoreExtraColumns", true);
    }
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
