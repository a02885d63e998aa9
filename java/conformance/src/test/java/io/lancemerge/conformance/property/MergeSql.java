package io.lancemerge.conformance.property;

import static java.util.stream.Collectors.joining;

import io.lancemerge.conformance.property.Merge.Clause;
import io.lancemerge.conformance.property.Merge.Group;
import io.lancemerge.conformance.property.Merge.Key;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;

/**
 * A merge as one statement, which both the library and DuckDB are given. It merges the table {@code
 * news} into {@code items}.
 *
 * @param renamed the names that the statement has for some of the source's columns
 * @param stars whether it may have {@code *}, which DuckDB binds by position and the library by
 *     name
 */
record MergeSql(String text, Map<String, String> renamed, boolean stars) {
  /** What follows a table's name, and what its columns are then qualified with. */
  private record Alias(String declared, String used) {}

  private static final List<List<Alias>> ALIASES =
      List.of(
          List.of(new Alias("AS t", "t"), new Alias("AS s", "s")),
          List.of(new Alias("OLD_ROWS", "old_rows"), new Alias("n", "N")),
          List.of(new Alias("", "items"), new Alias("", "news")),
          List.of(new Alias("", "items"), new Alias("AS \"new rows\"", "\"new rows\"")),
          List.of(new Alias("AS target", "target"), new Alias("AS source", "source")),
          List.of(new Alias("AS source", "source"), new Alias("AS target", "target")));

  /** Spells a merge into a table of these columns in one of the ways that mean the same. */
  static MergeSql of(
      Merge merge, List<String> columns, Map<String, String> renamed, boolean stars, Dice dice) {
    List<String> on = new ArrayList<>();
    for (Key key : merge.keys()) {
      on.add(key.equality(dice.percent(50)));
    }
    merge.terms().forEach(term -> on.add("(" + term + ")"));
    StringBuilder body = new StringBuilder("ON " + String.join(" AND ", dice.shuffled(on)));
    for (Group group : dice.shuffled(List.of(Group.values()))) {
      for (Clause clause : merge.clauses()) {
        if (clause.group() == group) {
          boolean star = stars && clause.values() == null;
          Map<String, String> values = merge.values(clause, columns);
          boolean unnamed = !merge.enabled("evolveSchema") && dice.percent(30);
          body.append("\nWHEN ").append(rows(clause, dice)).append(" THEN ");
          body.append(action(clause, star ? null : values, unnamed ? columns : null));
        }
      }
    }

    List<Alias> aliases = dice.pick(ALIASES);
    Alias target = aliases.get(0);
    Alias source = aliases.get(1);
    String spelled =
        RandomMerges.REFERENCE
            .matcher(body)
            .replaceAll(
                name ->
                    Matcher.quoteReplacement(
                        name.group(1).equals("target")
                            ? target.used() + "." + name.group(2)
                            : source.used()
                                + "."
                                + renamed.getOrDefault(name.group(2), name.group(2))));
    String text =
        "MERGE INTO items %s USING news %s %s"
            .formatted(target.declared(), source.declared(), spelled);
    return new MergeSql(text, renamed, stars);
  }

  /** The statement's name for a column of the source. */
  String name(String column) {
    return renamed.getOrDefault(column, column);
  }

  private static String rows(Clause clause, Dice dice) {
    String rows =
        switch (clause.group()) {
          case MATCHED -> "MATCHED";
          case NOT_MATCHED -> dice.pick(List.of("NOT MATCHED", "not matched by target"));
          case BY_SOURCE -> "NOT MATCHED BY SOURCE";
        };
    return clause.condition() == null ? rows : rows + " AND " + clause.condition();
  }

  /** Null values stand for a star. With columns, an insert has a value for each and no names. */
  private static String action(Clause clause, Map<String, String> values, List<String> columns) {
    return switch (clause.action()) {
      case "Update", "UpdateAll" -> "UPDATE SET " + (values == null ? "*" : assignments(values));
      case "Insert", "InsertAll" -> "INSERT " + (values == null ? "*" : row(values, columns));
      case "Delete" -> "DELETE";
      case "Fail" -> "ERROR";
      default -> "DO NOTHING";
    };
  }

  static String assignments(Map<String, String> values) {
    return values.entrySet().stream()
        .map(e -> e.getKey() + " = " + e.getValue())
        .collect(joining(", "));
  }

  private static String row(Map<String, String> values, List<String> columns) {
    if (columns != null) {
      return columns.stream()
          .map(column -> values.getOrDefault(column, "NULL"))
          .collect(joining(", ", "VALUES (", ")"));
    }
    return "(%s) VALUES (%s)"
        .formatted(String.join(", ", values.keySet()), String.join(", ", values.values()));
  }
}
