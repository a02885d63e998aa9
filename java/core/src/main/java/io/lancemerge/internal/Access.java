package io.lancemerge.internal;

import io.lancemerge.InsertResult;
import io.lancemerge.MergeResult;
import io.lancemerge.Progress;
import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import io.lancemerge.TableOptions;
import io.lancemerge.WriteBuilder;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Lets this package and the Spark module reach package-private members of the API's classes, which
 * would otherwise have to be public. Descriptions are serializable maps of plain JSON values.
 */
public abstract class Access {
  private static volatile @Nullable Access instance;

  /** Returns the one implementation. */
  public static Access get() {
    if (instance == null) {
      try {
        Class.forName("io.lancemerge.PackageAccess");
      } catch (ClassNotFoundException e) {
        throw new IllegalStateException("The lance-merge jar is incomplete", e);
      }
    }
    return Objects.requireNonNull(instance);
  }

  protected static void install(Access access) {
    instance = access;
  }

  /** The request fields {@code options} and, for a merge, {@code merge}. */
  public abstract Map<String, Object> describe(WriteBuilder<?> builder);

  /** The {@code options} of an {@code open} request. They may hold secrets. */
  public abstract Map<String, Object> describe(TableOptions options);

  /** The builder's listener, if it has one. */
  public abstract @Nullable ProgressListener listener(WriteBuilder<?> builder);

  /** The rows of a source. */
  public abstract Input input(Source source);

  /** The fields that any kind of source may add to its description. */
  public abstract Map<String, Object> hints(Source source);

  /** Wraps the counts of a merge. */
  public abstract MergeResult mergeResult(Message counts);

  /** Wraps the counts of an insert. */
  public abstract InsertResult insertResult(Message counts);

  /** Wraps a {@code progress} event. */
  public abstract Progress progress(Message event, Runnable cancel);
}
