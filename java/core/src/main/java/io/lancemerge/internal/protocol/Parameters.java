package io.lancemerge.internal.protocol;

import static io.lancemerge.internal.Arguments.required;

import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The values of the {@code $name}s in some SQL. Immutable. */
public final class Parameters implements JsonWritable, Serializable {
  public static final Parameters NONE = new Parameters(Map.of());

  private static final long serialVersionUID = 1L;

  private final Map<String, ParameterValue> values;

  private Parameters(Map<String, ParameterValue> values) {
    this.values = values;
  }

  /** These parameters, with one that is added or replaced. The value is copied. */
  public Parameters with(String name, @Nullable Object value) {
    Map<String, ParameterValue> all = new LinkedHashMap<>(values);
    all.put(required(name, "name"), new ParameterValue(name, value));
    return new Parameters(all);
  }

  /** What a request carries, which is nothing if there are none. */
  @Nullable Parameters unlessEmpty() {
    return values.isEmpty() ? null : this;
  }

  @Override
  public void writeTo(Fields json) {
    values.forEach(json::put);
  }
}
