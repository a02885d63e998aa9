package io.lancemerge.internal;

import io.lancemerge.BadRow;
import io.lancemerge.InsertResult;
import io.lancemerge.InvalidInputException;
import io.lancemerge.MergeBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Progress;
import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import io.lancemerge.TableOptions;
import io.lancemerge.WriteBuilder;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Lets this package and the Spark module reach package-private members of the API's classes, which
 * would otherwise have to be public.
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

  /** A copy of the builder's options. */
  public abstract WriteOptions options(WriteBuilder<?> builder);

  /** A copy of the builder's keys, clauses and merge options. */
  public abstract MergeSpec mergeSpec(MergeBuilder<?> builder);

  /** The options as they are sent to the engine. They may hold secrets. */
  public abstract OpenOptions openOptions(TableOptions options);

  /** The builder's listener, if it has one. */
  public abstract @Nullable ProgressListener listener(WriteBuilder<?> builder);

  /** What describes the source and opens its readers. */
  public abstract SourceAdapter adapter(Source source);

  /** The caller's estimate of the source's rows, if there is one. */
  public abstract @Nullable Long rowCount(Source source);

  /** The description of a source's rows, with its filters, computed columns and parameters. */
  public abstract SourceSpec withSteps(Source source, SourceSpec rows);

  /** Wraps one row of a {@code badRows} event. */
  public abstract BadRow badRow(JsonObject row);

  /** The exception for a value, with what is known of its place. */
  public abstract InvalidInputException invalidValue(
      String message, @Nullable Throwable cause, @Nullable Long sourceRow, @Nullable String column);

  /** Wraps the counts of a merge. */
  public abstract MergeResult mergeResult(JsonObject counts);

  /** Wraps the counts of an insert. */
  public abstract InsertResult insertResult(JsonObject counts);

  /** Wraps a {@code progress} event. */
  public abstract Progress progress(JsonObject event, Runnable cancel);
}
