package io.lancemerge.conformance;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.lancemerge.Phase;
import io.lancemerge.Progress;
import io.lancemerge.ProgressListener;
import org.junit.jupiter.api.function.Executable;

/** Lets another writer go first, once, when a call is about to commit. */
public final class Race implements ProgressListener {
  private final Executable otherWriter;
  private boolean happened;

  /** The other writer runs on the calling thread. */
  public Race(Executable otherWriter) {
    this.otherWriter = otherWriter;
  }

  /** Whether the call came as far as its commit. */
  public boolean happened() {
    return happened;
  }

  @Override
  public void onProgress(Progress progress) {
    if (progress.phase() == Phase.COMMIT && !happened) {
      happened = true;
      assertDoesNotThrow(otherWriter, "the other writer");
    }
  }
}
