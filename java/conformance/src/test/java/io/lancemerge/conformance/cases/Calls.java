package io.lancemerge.conformance.cases;

import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Calls methods that data names, so that one description drives any builder. A call is a method's
 * name, or a map from the name to one argument or to a list of them.
 */
public final class Calls {
  private Calls() {}

  /** Makes each call on the builder that the one before it returned. */
  @SuppressWarnings("unchecked")
  public static <B> B apply(B builder, List<?> calls) {
    B current = builder;
    for (Object call : calls) {
      current = (B) invoke(current, call);
    }
    return current;
  }

  /** The name of the method that a call stands for. */
  public static String name(Object call) {
    return (String) (call instanceof Map<?, ?> map ? map.keySet().iterator().next() : call);
  }

  /** Makes one call and returns its result. */
  public static Object invoke(Object receiver, Object call) {
    String name = name(call);
    List<?> given = List.of();
    if (call instanceof Map<?, ?> map) {
      given = map.get(name) instanceof List<?> list ? list : List.of(map.get(name));
    }
    for (Method method : receiver.getClass().getMethods()) {
      boolean fits = method.isVarArgs() || method.getParameterCount() == given.size();
      if (method.getName().equals(name) && fits) {
        return invoke(receiver, method, method.isVarArgs() ? List.of(given) : given);
      }
    }
    throw new IllegalArgumentException(receiver.getClass() + " has no method for " + call);
  }

  private static Object invoke(Object receiver, Method method, List<?> given) {
    Object[] arguments = new Object[given.size()];
    Arrays.setAll(arguments, i -> convert(given.get(i), method.getParameterTypes()[i]));
    try {
      return method.invoke(receiver, arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Object convert(Object value, Class<?> type) {
    if (type.isInstance(value)) {
      return value;
    } else if (type.isArray()) {
      return ((List<?>) value).toArray((Object[]) Array.newInstance(type.getComponentType(), 0));
    }
    String text = value.toString();
    if (type.isEnum()) {
      return Arrays.stream(type.getEnumConstants())
          .filter(constant -> constant.toString().equals(text))
          .findAny()
          .orElseThrow();
    }
    return switch (type.getSimpleName()) {
      case "boolean" -> Boolean.valueOf(text);
      case "int" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "Duration" -> Duration.parse(text);
      case "Path" -> Path.of(text);
      default -> throw new IllegalArgumentException("cannot pass " + value + " as " + type);
    };
  }
}
