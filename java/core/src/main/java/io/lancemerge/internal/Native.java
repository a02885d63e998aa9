package io.lancemerge.internal;

import org.jspecify.annotations.Nullable;

/**
 * The library's entry points; see {@code docs/native-protocol.md}. {@link EngineSetup} loads it.
 */
final class Native {
  private Native() {}

  static native byte[] version();

  static native long start(byte[][] request);

  static native byte @Nullable [][] poll(long call, int millis);

  static native void reply(long call, byte[][] reply);

  static native void cancel(long call);

  static native boolean finish(long call);

  static native void closeTable(long table);

  static native void setLogLevel(int level);

  static native byte @Nullable [] drainLogs();
}
