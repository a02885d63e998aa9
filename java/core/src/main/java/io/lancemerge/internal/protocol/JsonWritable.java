package io.lancemerge.internal.protocol;

import org.jspecify.annotations.Nullable;

/** A value that is sent to the engine as a JSON object. */
public interface JsonWritable {
  /** Adds this value's fields to the object. */
  void writeTo(Fields json);

  /** The fields of a JSON object that is being written. */
  interface Fields {
    /**
     * Adds a string, a number, a boolean, a {@link JsonWritable}, or a list or map of those. A null
     * is left out, so that the engine takes its default.
     */
    Fields put(String name, @Nullable Object value);

    /** Sends bytes beside the JSON, as the message's next attachment. They are not copied. */
    Fields attach(byte[] bytes);
  }
}
