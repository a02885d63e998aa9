package io.lancemerge.internal;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** One of the errors below a failure in the engine. It has no Java stack. */
final class NativeCause extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private NativeCause(String message, @Nullable Throwable cause) {
    super(message, cause, false, false);
  }

  /** Links the texts, outermost first, as causes. Returns null if there are none. */
  static @Nullable Throwable chain(@Nullable List<String> texts) {
    Throwable chain = null;
    for (int i = texts == null ? -1 : texts.size() - 1; i >= 0; i--) {
      chain = new NativeCause(texts.get(i), chain);
    }
    return chain;
  }
}
