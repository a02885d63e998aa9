package io.lancemerge.internal.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.UUID;
import java.util.regex.Pattern;

/** Converts text, bytes, UUIDs and booleans, or throws {@link Unfit}. */
final class Scalars {
  static final int UUID_BYTES = 16;

  private static final Pattern UUID_TEXT =
      Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

  private Scalars() {}

  static String toText(Object value) {
    if (value instanceof CharSequence || value instanceof Character || value instanceof UUID) {
      return value.toString();
    }
    if (value instanceof Enum) {
      return ((Enum<?>) value).name();
    }
    throw Unfit.otherKind();
  }

  /** Encodes text, in which {@code getBytes} alone would turn half a character into a '?'. */
  static byte[] utf8(String text) {
    for (int i = 0; i < text.length(); i++) {
      if (Character.isSurrogate(text.charAt(i))
          && Character.isBmpCodePoint(text.codePointAt(i++))) {
        throw new Unfit("it has half of a UTF-16 surrogate pair");
      }
    }
    return text.getBytes(UTF_8);
  }

  static boolean toBoolean(Object value) {
    if (value instanceof Boolean) {
      return (Boolean) value;
    }
    String text = toText(value).strip();
    if (!text.equalsIgnoreCase("true") && !text.equalsIgnoreCase("false")) {
      throw Unfit.misspelt(text, "true or false");
    }
    return Boolean.parseBoolean(text);
  }

  static byte[] toBytes(Object value) {
    if (value instanceof byte[]) {
      return (byte[]) value;
    }
    if (value instanceof ByteBuffer) {
      byte[] bytes = new byte[((ByteBuffer) value).remaining()];
      ((ByteBuffer) value).duplicate().get(bytes);
      return bytes;
    }
    if (value instanceof UUID) {
      return ByteBuffer.allocate(UUID_BYTES)
          .putLong(((UUID) value).getMostSignificantBits())
          .putLong(((UUID) value).getLeastSignificantBits())
          .array();
    }
    throw Unfit.otherKind();
  }

  static UUID toUuid(Object value) {
    if (value instanceof byte[] && ((byte[]) value).length == UUID_BYTES) {
      ByteBuffer bytes = ByteBuffer.wrap((byte[]) value);
      return new UUID(bytes.getLong(), bytes.getLong());
    }
    String text = toText(value).strip();
    if (!UUID_TEXT.matcher(text).matches()) {
      throw Unfit.misspelt(text, "a UUID");
    }
    return UUID.fromString(text);
  }
}
