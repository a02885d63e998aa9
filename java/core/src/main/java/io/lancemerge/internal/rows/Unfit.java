package io.lancemerge.internal.rows;

import java.math.BigDecimal;
import org.jspecify.annotations.Nullable;

/** One value does not fit a type. It never leaves this package. */
final class Unfit extends RuntimeException {
  private static final long serialVersionUID = 1L;
  private static final int MOST_SHOWN = 80;

  /** The message says why, as the end of a sentence. */
  Unfit(String why) {
    super(why, null, false, false);
  }

  static Unfit otherKind() {
    return new Unfit("it is another kind of value");
  }

  static Unfit outOfRange() {
    return new Unfit("it is out of range");
  }

  static Unfit losesDigits() {
    return new Unfit("digits would be lost");
  }

  /** Says that text is not the standard form of a value. */
  static Unfit misspelt(String text, String wanted) {
    return new Unfit(text.isEmpty() ? "empty text is not NULL" : "it is not " + wanted);
  }

  /** The end of a message that starts with "cannot hold". */
  String describe(@Nullable Object value) {
    return show(value) + ": " + getMessage();
  }

  private static String show(@Nullable Object value) {
    if (value == null) {
      return "NULL";
    }
    if (value instanceof CharSequence) {
      return "the text '" + shortened(value.toString()) + "'";
    }
    String kind = value.getClass().getSimpleName();
    boolean isShort = !(value instanceof byte[]) && NaturalTypes.of(value.getClass()) != null;
    if (value instanceof BigDecimal && ((BigDecimal) value).unscaledValue().bitLength() > 4096) {
      isShort = false;
    }
    return isShort ? "the " + kind + " " + shortened(value.toString()) : "this " + kind;
  }

  private static String shortened(String text) {
    return text.length() > MOST_SHOWN ? text.substring(0, MOST_SHOWN) + "..." : text;
  }
}
