package io.lancemerge.spark.internal.compat;

import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.Product;
import scala.Tuple2;

/**
 * Scala's collections and objects, in ways that link on both 2.12 and 2.13. A method with a {@code
 * Seq} in its signature has another type on each, so it is called by its name.
 */
public final class Scala {
  private Scala() {}

  /** Calls a public method, and throws what that throws. */
  public static <T> T call(Object target, String method, Object... arguments) {
    return invoke(target, false, method, arguments);
  }

  /** The same for a private method. */
  public static <T> T callPrivate(Object target, String method, Object... arguments) {
    return invoke(target, true, method, arguments);
  }

  @SuppressWarnings("unchecked")
  private static <T> T invoke(Object target, boolean isPrivate, String method, Object[] arguments) {
    try {
      return (T) MethodUtils.invokeMethod(target, isPrivate, method, arguments);
    } catch (InvocationTargetException e) {
      throw rethrow(e.getCause());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("lance-merge does not work with this version of Spark", e);
    }
  }

  /** Throws any exception as it is, as Scala does. It never returns. */
  @SuppressWarnings("unchecked")
  public static <T extends Throwable> RuntimeException rethrow(Throwable thrown) throws T {
    throw (T) thrown;
  }

  /** The items of the sequence that a method without arguments returns. */
  public static <T> List<T> items(Object target, String method) {
    scala.collection.Iterable<T> sequence = call(target, method);
    return toList(sequence.iterator());
  }

  /** What is left in an iterator. */
  public static <T> List<T> toList(scala.collection.Iterator<T> items) {
    List<T> list = new ArrayList<>();
    while (items.hasNext()) {
      list.add(items.next());
    }
    return list;
  }

  /** A sequence of the same items. */
  @SuppressWarnings("unchecked")
  public static <T> scala.collection.immutable.List<T> sequence(List<T> items) {
    scala.collection.immutable.List<T> sequence =
        (scala.collection.immutable.List<T>) (Object) scala.collection.immutable.Nil$.MODULE$;
    for (int i = items.size() - 1; i >= 0; i--) {
      sequence = sequence.$colon$colon(items.get(i));
    }
    return sequence;
  }

  /** A map with the same entries. */
  public static <V> scala.collection.immutable.Map<String, V> map(Map<String, V> entries) {
    scala.collection.immutable.Map<String, V> map = scala.collection.immutable.Map$.MODULE$.empty();
    for (Map.Entry<String, V> entry : entries.entrySet()) {
      map = call(map, "updated", entry.getKey(), entry.getValue());
    }
    return map;
  }

  /** The options of a data source, with their names in the case in which they were given. */
  public static Map<String, String> options(scala.collection.immutable.Map<String, String> given) {
    Object original = given instanceof CaseInsensitiveMap ? call(given, "originalMap") : given;
    Map<String, String> options = new LinkedHashMap<>();
    for (Tuple2<String, String> option :
        toList(
            Scala.<scala.collection.Iterator<Tuple2<String, String>>>call(original, "iterator"))) {
      options.put(option._1(), option._2());
    }
    return options;
  }

  /** The value of an option, or null. */
  public static <T> @Nullable T orNull(Option<T> option) {
    return option.isDefined() ? option.get() : null;
  }

  /** The fields of a case class, in the order of its constructor. */
  public static List<Object> fields(Product instance) {
    return toList(instance.productIterator());
  }
}
