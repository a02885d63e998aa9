package io.lancemerge.internal.rows;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Converts numbers, and text that spells one, or throws {@link Unfit}. */
final class Numbers {
  /**
   * Tools write whole numbers as 12.0 or 12.00. But 1.000 may be a thousand, and 1.23457E+11 is
   * what a spreadsheet leaves of a long id.
   */
  private static final Pattern WHOLE = Pattern.compile("[+-]?\\d+(\\.00?)?");

  private static final Pattern PLAIN =
      Pattern.compile("[+-]?(\\d+(\\.\\d*)?|\\.\\d+)([eE][+-]?\\d{1,9})?");
  private static final Pattern INFINITE = Pattern.compile("(?i)[+-]?inf(inity)?");

  /** More digits than any column holds, and few enough to compute with. */
  private static final int MOST_DIGITS = 1100;

  private Numbers() {}

  static boolean isPlainInteger(Object value) {
    return value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte;
  }

  static long toLong(Object value, long min, long max) {
    long whole;
    if (isPlainInteger(value)) {
      whole = ((Number) value).longValue();
    } else {
      BigInteger big = toBigInteger(value);
      if (big.bitLength() > 63) {
        throw Unfit.outOfRange();
      }
      whole = big.longValue();
    }
    if (whole < min || whole > max) {
      throw Unfit.outOfRange();
    }
    return whole;
  }

  static BigInteger toBigInteger(Object value) {
    if (value instanceof CharSequence) {
      String text = value.toString().strip();
      if (!WHOLE.matcher(text).matches()) {
        throw Unfit.misspelt(text, "a whole number in plain digits");
      }
    }
    boolean isFloat = value instanceof Double || value instanceof Float;
    BigDecimal number = toBigDecimal(value);
    return scaled(isFloat ? new BigDecimal(((Number) value).doubleValue()) : number, 0)
        .toBigInteger();
  }

  static BigDecimal toDecimal(Object value, int precision, int scale) {
    BigDecimal number = scaled(toBigDecimal(value), scale);
    if (number.precision() > precision) {
      throw Unfit.outOfRange();
    }
    return number;
  }

  /** A float stands for the shortest decimal that spells it. */
  static BigDecimal toBigDecimal(Object value) {
    BigDecimal number;
    if (value instanceof BigDecimal) {
      number = (BigDecimal) value;
    } else if (value instanceof BigInteger) {
      number = new BigDecimal((BigInteger) value);
    } else if (isPlainInteger(value)) {
      number = BigDecimal.valueOf(((Number) value).longValue());
    } else if (value instanceof Double || value instanceof Float) {
      if (!Double.isFinite(((Number) value).doubleValue())) {
        throw new Unfit("it is not finite");
      }
      number = new BigDecimal(value.toString());
    } else if (value instanceof CharSequence) {
      number = parse(value.toString().strip());
    } else {
      throw Unfit.otherKind();
    }
    if (number.scale() < -MOST_DIGITS || number.scale() > MOST_DIGITS) {
      throw Unfit.outOfRange();
    }
    return number;
  }

  static double toDouble(Object value) {
    if (value instanceof Double || value instanceof Float) {
      return ((Number) value).doubleValue();
    }
    Double special = notFinite(value);
    if (special != null) {
      return special;
    }
    BigDecimal number = toBigDecimal(value);
    return checked(number, number.doubleValue(), 15);
  }

  /** With {@code rounds}, only a value out of range is refused. */
  static float toFloat(Object value, boolean rounds) {
    if (value instanceof Float) {
      return (Float) value;
    }
    Double binary = value instanceof Double ? (Double) value : notFinite(value);
    if (binary != null) {
      float near = binary.floatValue();
      if (Float.isInfinite(near) && !binary.isInfinite()) {
        throw Unfit.outOfRange();
      }
      if (!rounds && near != binary && !binary.isNaN()) {
        throw Unfit.losesDigits();
      }
      return near;
    }
    BigDecimal number = toBigDecimal(value);
    float near = number.floatValue();
    return rounds && Float.isFinite(near) ? near : (float) checked(number, near, 6);
  }

  /**
   * Returns the float that is {@code near} a number, if it gives back all of the number's digits.
   * It always does so for {@code safeDigits} digits, unless the number is tiny.
   */
  private static double checked(BigDecimal number, double near, int safeDigits) {
    if (Double.isInfinite(near)) {
      throw Unfit.outOfRange();
    }
    if (number.precision() <= safeDigits && Math.abs(near) >= Float.MIN_NORMAL) {
      return near;
    }
    int scale = Math.min(number.scale(), Math.max(0, number.stripTrailingZeros().scale()));
    BigDecimal error = new BigDecimal(near).subtract(number).abs();
    if (error.compareTo(BigDecimal.valueOf(1, scale)) >= 0) {
      throw Unfit.losesDigits();
    }
    return near;
  }

  private static @Nullable Double notFinite(Object value) {
    String text = value instanceof CharSequence ? value.toString().strip() : "";
    if (text.isEmpty() || !Character.isLetter(text.charAt(text.length() - 1))) {
      return null;
    }
    if (INFINITE.matcher(text).matches()) {
      return text.startsWith("-") ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY;
    }
    return text.equalsIgnoreCase("NaN") ? Double.valueOf(Double.NaN) : null;
  }

  private static BigDecimal parse(String text) {
    if (text.length() > MOST_DIGITS || !PLAIN.matcher(text).matches()) {
      throw Unfit.misspelt(text, "a plain number such as -1234.5");
    }
    return new BigDecimal(text);
  }

  private static BigDecimal scaled(BigDecimal number, int scale) {
    try {
      return number.setScale(scale, RoundingMode.UNNECESSARY);
    } catch (ArithmeticException rounded) {
      throw Unfit.losesDigits();
    }
  }
}
