package io.lancemerge;

/** Watches a merge or insert, and may {@link Progress#cancel() cancel} it. */
@FunctionalInterface
public interface ProgressListener {
  /**
   * Called on the thread that called {@code execute}: before each phase starts, and about five
   * times a second within it. Throwing cancels the call, and the throwable becomes the cause of its
   * {@link MergeAbortedException}.
   */
  void onProgress(Progress progress);
}
