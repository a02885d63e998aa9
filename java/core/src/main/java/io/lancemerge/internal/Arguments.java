package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Refuses nulls and takes defensive copies. Every other check of an argument is the engine's. */
public final class Arguments {
  private Arguments() {}

  /** The exception for a problem that is found before the engine sees the input. */
  public static InvalidInputException invalid(String problem) {
    return invalid(problem, null);
  }

  /** As {@link #invalid(String)}, for a problem that another library reported. */
  public static InvalidInputException invalid(String problem, @Nullable Throwable cause) {
    return new InvalidInputException(problem + ". " + Failures.NOT_COMMITTED, cause);
  }

  /** Returns the argument if it is not null. */
  public static <T> T required(@Nullable T value, String name) {
    if (value == null) {
      throw invalid("The argument '" + name + "' must not be null");
    }
    return value;
  }

  /** An unmodifiable copy of an array without nulls. */
  public static List<String> listOf(String[] values, String name) {
    return copyOf(Arrays.asList(required(values, name)), name);
  }

  /** An unmodifiable copy of a list without nulls. */
  public static <T> List<T> copyOf(List<T> values, String name) {
    List<T> copy = new ArrayList<>();
    for (T value : required(values, name)) {
      copy.add(required(value, name + "[" + copy.size() + "]"));
    }
    return Collections.unmodifiableList(copy);
  }

  /** A copy, in the same order, of a map without nulls. */
  public static Map<String, String> copyOf(Map<String, String> values, String name) {
    Map<String, String> copy = new LinkedHashMap<>();
    for (Map.Entry<String, String> entry : required(values, name).entrySet()) {
      String key = entry.getKey();
      if (key == null) {
        throw invalid("The argument '" + name + "' must not have a null key");
      }
      copy.put(key, required(entry.getValue(), name + "[" + key + "]"));
    }
    return copy;
  }

  /** Converts a duration, taking one too long for a {@code long} as the longest that fits. */
  public static long millis(Duration duration, String name) {
    try {
      return required(duration, name).toMillis();
    } catch (ArithmeticException overflow) {
      return duration.isNegative() ? Long.MIN_VALUE : Long.MAX_VALUE;
    }
  }
}
