package io.lancemerge.conformance.cases;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Expands case templates over every combination of their variables. */
final class Matrix {
  private static final Pattern VARIABLE = Pattern.compile("<(\\w+)>");

  private final Map<String, Object> variables;

  private Matrix(Map<String, Object> variables) {
    this.variables = variables;
  }

  static Stream<Object> expand(Object mapping) {
    Node node = Node.of(mapping);
    List<Matrix> combinations = List.of(new Matrix(node.map("defaults")));
    for (List<Map<String, Object>> axis : node.<List<Map<String, Object>>>list("for")) {
      combinations = combinations.stream().flatMap(m -> axis.stream().map(m::with)).toList();
    }
    List<Object> templates = node.list("cases");
    node.checkAllRead();
    return combinations.stream().flatMap(matrix -> templates.stream().map(matrix::fill));
  }

  private Matrix with(Map<String, Object> more) {
    Map<String, Object> all = new HashMap<>(variables);
    all.putAll(more);
    return new Matrix(all);
  }

  private Object fill(Object template) {
    if (template instanceof List<?> items) {
      return items.stream().map(this::fill).toList();
    } else if (template instanceof Map<?, ?> entries) {
      return fillMapping(entries);
    } else if (template instanceof String text) {
      Matcher matcher = VARIABLE.matcher(text);
      return matcher.matches()
          ? value(matcher.group(1))
          : matcher.replaceAll(m -> Matcher.quoteReplacement(String.valueOf(value(m.group(1)))));
    }
    return template;
  }

  private Object fillMapping(Map<?, ?> entries) {
    if (entries.containsKey("apply")) {
      Map<String, Object> argument = new HashMap<>();
      argument.put("it", fill(entries.get("to")));
      return with(argument).fill(entries.get("apply"));
    }
    Map<Object, Object> filled = new LinkedHashMap<>();
    entries.forEach((key, value) -> filled.put(fill(key), fill(value)));
    return filled;
  }

  private Object value(String name) {
    if (!variables.containsKey(name)) {
      throw new IllegalArgumentException("no variable " + name + " in " + variables);
    }
    return name.equals("it") ? variables.get(name) : fill(variables.get(name));
  }
}
