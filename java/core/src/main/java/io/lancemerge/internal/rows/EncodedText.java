package io.lancemerge.internal.rows;

import org.jspecify.annotations.Nullable;

/** Text that is in UTF-8 already, on its way into a string or JSON column. The engine checks it. */
final class EncodedText {
  final byte[] bytes;

  private EncodedText(byte[] bytes) {
    this.bytes = bytes;
  }

  static @Nullable EncodedText of(byte @Nullable [] bytes) {
    return bytes == null ? null : new EncodedText(bytes);
  }
}
