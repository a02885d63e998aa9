package io.lancemerge.spark.internal.cluster;

import io.lancemerge.spark.internal.compat.Scala;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Iterators that make their items a few at a time, as they are asked for. */
final class Pull {
  /** Makes the next items, or null at the end. */
  interface Step<T> {
    @Nullable List<T> next() throws Exception;
  }

  private Pull() {}

  static <T> Iterator<T> of(Step<T> step) {
    return new Iterator<>() {
      private @Nullable Iterator<T> ready = Collections.emptyIterator();

      @Override
      public boolean hasNext() {
        while (ready != null && !ready.hasNext()) {
          try {
            List<T> items = step.next();
            ready = items == null ? null : items.iterator();
          } catch (Exception e) {
            // Spark must see its own failures as they are, such as a lost shuffle file.
            throw Scala.rethrow(e);
          }
        }
        return ready != null;
      }

      @Override
      public T next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return Objects.requireNonNull(ready).next();
      }
    };
  }

  static <S, T> Iterator<T> flatMap(
      Iterator<S> inputs, java.util.function.Function<S, List<T>> outputs) {
    return of(() -> inputs.hasNext() ? outputs.apply(inputs.next()) : null);
  }

  static <T> Iterator<T> concat(Iterator<T> first, Iterator<T> then) {
    return of(
        () ->
            first.hasNext() ? List.of(first.next()) : then.hasNext() ? List.of(then.next()) : null);
  }
}
