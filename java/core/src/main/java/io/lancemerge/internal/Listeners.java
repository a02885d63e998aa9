package io.lancemerge.internal;

import io.lancemerge.BadRow;
import io.lancemerge.ProgressListener;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The caller's code that hears about a call while it runs. Immutable. */
public final class Listeners {
  /** For a call that reports nothing. */
  public static final Listeners NONE = new Listeners(null, null);

  final @Nullable ProgressListener progress;
  final @Nullable Consumer<BadRow> badRows;

  /** Either may be null. */
  public Listeners(@Nullable ProgressListener progress, @Nullable Consumer<BadRow> badRows) {
    this.progress = progress;
    this.badRows = badRows;
  }
}
