package io.lancemerge;

import org.jspecify.annotations.Nullable;

/**
 * The call was stopped on purpose: by {@link MergeBuilder#whenMatchedFail()}, {@link
 * MergeBuilder#maxDeletedRows}, a {@link ProgressListener} or a thread interrupt. Nothing was
 * committed.
 */
public final class MergeAbortedException extends LanceMergeException {
  private static final long serialVersionUID = 1L;

  /** Creates the exception; the cause may be null. */
  public MergeAbortedException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
