package io.lancemerge.internal.rows;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.AbstractList;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Looks into values that hold other values. */
final class Containers {
  /** How deeply a class or a value may be nested. This also ends a walk round a cycle. */
  static final int MAX_DEPTH = 32;

  private Containers() {}

  /** What an {@link Optional} holds, and any other value as it is. */
  static @Nullable Object unwrap(@Nullable Object value) {
    return value instanceof Optional ? ((Optional<?>) value).orElse(null) : value;
  }

  static boolean isList(Object value) {
    return value instanceof Collection
        || (value.getClass().isArray() && !(value instanceof byte[]));
  }

  /** The items of a collection or an array. */
  static Collection<?> items(Object value) {
    if (value instanceof Collection) {
      return (Collection<?>) value;
    }
    if (!value.getClass().isArray()) {
      throw Unfit.otherKind();
    }
    return new AbstractList<@Nullable Object>() {
      @Override
      public @Nullable Object get(int index) {
        return Array.get(value, index);
      }

      @Override
      public int size() {
        return Array.getLength(value);
      }
    };
  }

  static void checkDepth(int depth) {
    if (depth > MAX_DEPTH) {
      throw new Unfit("it is nested more than " + MAX_DEPTH + " levels deep, or holds itself");
    }
  }

  /** Roughly the bytes of a value's first levels. */
  static long weigh(@Nullable Object value) {
    return weigh(value, 4);
  }

  private static long weigh(@Nullable Object value, int levels) {
    long bytes = 16;
    if (value instanceof String) {
      bytes += ((String) value).length();
    } else if (value == null || value instanceof Number || levels == 0) {
      return bytes;
    } else if (value instanceof EncodedText) {
      bytes += ((EncodedText) value).bytes.length;
    } else if (value instanceof Object[]) {
      for (Object item : (Object[]) value) {
        bytes += weigh(item, levels - 1);
      }
    } else if (value.getClass().isArray()) {
      bytes += Array.getLength(value) * (value instanceof byte[] ? 1L : Long.BYTES);
    } else if (value instanceof ByteBuffer) {
      bytes += ((ByteBuffer) value).remaining();
    } else if (value instanceof Map) {
      bytes += weigh(((Map<?, ?>) value).values().toArray(), levels);
    } else if (value instanceof Collection) {
      bytes += weigh(((Collection<?>) value).toArray(), levels);
    }
    return bytes;
  }
}
