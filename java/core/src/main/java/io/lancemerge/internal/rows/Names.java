package io.lancemerge.internal.rows;

import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Binds Java's names to those of columns. */
final class Names {
  /** Where a word starts in {@code orderId} and {@code parsedURLPath}. */
  private static final Pattern WORD =
      Pattern.compile("(?<=[\\p{Ll}\\d])(?=\\p{Lu})|(?<=\\p{Lu})(?=\\p{Lu}\\p{Ll})");

  private static final Pattern NUMBER = Pattern.compile("(?<=\\p{L})(?=\\d)");

  private Names() {}

  /**
   * The one column of this name, or else in another case, or else with one of the two in snake
   * case.
   */
  static <T> @Nullable T find(Collection<T> columns, Function<T, String> nameOf, String name) {
    String snake = WORD.matcher(name).replaceAll("_");
    List<Predicate<String>> rules =
        List.of(
            name::equals,
            name::equalsIgnoreCase,
            snake::equalsIgnoreCase,
            NUMBER.matcher(snake).replaceAll("_")::equalsIgnoreCase,
            column -> WORD.matcher(column).replaceAll("_").equalsIgnoreCase(name));
    for (Predicate<String> rule : rules) {
      List<T> found =
          columns.stream().filter(own -> rule.test(nameOf.apply(own))).collect(Collectors.toList());
      if (!found.isEmpty()) {
        return found.size() == 1 ? found.get(0) : null;
      }
    }
    return null;
  }
}
