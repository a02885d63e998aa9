package io.lancemerge.spark.internal.write;

import io.lancemerge.internal.Arguments;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.network.util.JavaUtils;
import org.jspecify.annotations.Nullable;

/** One option as Spark passes it, and the values that its text may spell. */
public final class OptionValue {
  /** The options whose name goes on with one of the user's. */
  private static final Pattern FAMILY =
      Pattern.compile("(?i)(storage|parameter|commitProperties)\\.");

  private final String name;
  private final String text;

  /** Refuses a null. */
  public OptionValue(String name, String text) {
    this.name = name;
    this.text = Arguments.required(text, name);
  }

  String name() {
    return name;
  }

  /** The name in lower case, or for a family its part up to the dot. */
  String key() {
    Matcher family = FAMILY.matcher(name);
    return (family.lookingAt() ? family.group() : name).toLowerCase(Locale.ROOT);
  }

  String suffix() {
    return name.substring(key().length());
  }

  String text() {
    return text;
  }

  boolean flag() {
    return parse(
        "true or false",
        value -> Map.of("true", true, "false", false).get(value.toLowerCase(Locale.ROOT)));
  }

  int integer() {
    return parse("a whole number", Integer::valueOf);
  }

  long number() {
    return parse("a whole number", Long::valueOf);
  }

  /** The number of a table's version. */
  public long version() {
    return parse(
        "the number of a version", value -> Long.parseLong(value) < 0 ? null : Long.valueOf(value));
  }

  long bytes() {
    return parse("a size such as 512m", JavaUtils::byteStringAsBytes);
  }

  long millis() {
    return parse(
        "a time such as 30s or 2min",
        value -> value.matches("\\d+") ? null : JavaUtils.timeStringAsMs(value));
  }

  List<String> names() {
    List<String> names = List.of(text.strip().split("\\s*,\\s*", -1));
    return parse("names with commas between them", value -> names.contains("") ? null : names);
  }

  /** Takes {@code keepLast} for {@code KEEP_LAST} too. */
  <E extends Enum<E>> E constant(Class<E> type) {
    List<E> all = List.of(type.getEnumConstants());
    return parse(
        "one of " + all,
        value ->
            all.stream()
                .filter(own -> own.name().replace("_", "").equalsIgnoreCase(value.replace("_", "")))
                .findAny()
                .orElse(null));
  }

  private <T> T parse(String expected, java.util.function.Function<String, @Nullable T> parser) {
    T value;
    try {
      value = parser.apply(text.strip());
    } catch (NumberFormatException e) {
      value = null;
    }
    if (value == null) {
      throw Arguments.invalid(
          "The option " + name + " must be " + expected + ", but is '" + text + "'");
    }
    return value;
  }
}
