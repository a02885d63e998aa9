package io.lancemerge;

import io.lancemerge.internal.Access;
import io.lancemerge.internal.SourceAdapter;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import org.jspecify.annotations.Nullable;

/** The implementation of {@link Access}, which loads it by name. */
final class PackageAccess extends Access {
  static {
    install(new PackageAccess());
  }

  private PackageAccess() {}

  @Override
  public WriteOptions options(WriteBuilder<?> builder) {
    return builder.options();
  }

  @Override
  public MergeSpec mergeSpec(MergeBuilder<?> builder) {
    return builder.mergeSpec();
  }

  @Override
  public OpenOptions openOptions(TableOptions options) {
    return options.openOptions();
  }

  @Override
  public @Nullable ProgressListener listener(WriteBuilder<?> builder) {
    return builder.listener();
  }

  @Override
  public SourceAdapter adapter(Source source) {
    return source.adapter();
  }

  @Override
  public @Nullable Long rowCount(Source source) {
    return source.rowCount();
  }

  @Override
  public SourceSpec withSteps(Source source, SourceSpec rows) {
    return source.withSteps(rows);
  }

  @Override
  public BadRow badRow(JsonObject row) {
    return new BadRow(row);
  }

  @Override
  public InvalidInputException invalidValue(
      String message,
      @Nullable Throwable cause,
      @Nullable Long sourceRow,
      @Nullable String column) {
    return new InvalidInputException(message, cause, sourceRow, column);
  }

  @Override
  public MergeResult mergeResult(JsonObject counts) {
    return new MergeResult(counts);
  }

  @Override
  public InsertResult insertResult(JsonObject counts) {
    return new InsertResult(counts);
  }

  @Override
  public Progress progress(JsonObject event, Runnable cancel) {
    return new Progress(event, cancel);
  }
}
