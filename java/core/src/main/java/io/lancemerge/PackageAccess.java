package io.lancemerge;

import io.lancemerge.internal.Access;
import io.lancemerge.internal.Input;
import io.lancemerge.internal.Message;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** This package's end of {@link Access}, which loads it by name. */
final class PackageAccess extends Access {
  static {
    install(new PackageAccess());
  }

  private PackageAccess() {}

  @Override
  public Map<String, Object> describe(WriteBuilder<?> builder) {
    return builder.describe();
  }

  @Override
  public Map<String, Object> describe(TableOptions options) {
    return options.describe();
  }

  @Override
  public @Nullable ProgressListener listener(WriteBuilder<?> builder) {
    return builder.listener();
  }

  @Override
  public Input input(Source source) {
    return source.input();
  }

  @Override
  public Map<String, Object> hints(Source source) {
    return source.hints();
  }

  @Override
  public MergeResult mergeResult(Message counts) {
    return new MergeResult(counts);
  }

  @Override
  public InsertResult insertResult(Message counts) {
    return new InsertResult(counts);
  }

  @Override
  public Progress progress(Message event, Runnable cancel) {
    return new Progress(event, cancel);
  }
}
