package io.lancemerge.internal.protocol;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Typed access to a JSON object from the engine, and to the attachments of its message. */
public final class JsonObject {
  private final Map<String, Object> fields;
  private final List<byte[]> attachments;

  /** Wraps a decoded JSON object that came without attachments. */
  public JsonObject(@Nullable Object fields) {
    this(fields, List.of());
  }

  /** Wraps a decoded JSON object and the attachments of its message, without copying either. */
  @SuppressWarnings("unchecked")
  public JsonObject(@Nullable Object fields, List<byte[]> attachments) {
    if (!(fields instanceof Map)) {
      throw new IllegalStateException("The engine sent no JSON object where one was due");
    }
    this.fields = (Map<String, Object>) fields;
    this.attachments = attachments;
  }

  /** The binary attachments of the message that this object is or lies in. */
  public List<byte[]> attachments() {
    return attachments;
  }

  /** The object as plain values. */
  Map<String, Object> fields() {
    return fields;
  }

  /** A string that must be present. */
  public String text(String name) {
    return (String) present(name);
  }

  /** A string that may be null or absent. */
  public @Nullable String optionalText(String name) {
    return (String) fields.get(name);
  }

  /** A whole number that must be present. */
  public long number(String name) {
    return ((Number) present(name)).longValue();
  }

  /** A whole number that may be null or absent. */
  public OptionalLong optionalNumber(String name) {
    return fields.get(name) == null ? OptionalLong.empty() : OptionalLong.of(number(name));
  }

  /** A boolean that must be present. */
  public boolean flag(String name) {
    return (Boolean) present(name);
  }

  /** An object that must be present. */
  public JsonObject child(String name) {
    return new JsonObject(present(name), attachments);
  }

  /** A list of objects that must be present. */
  public List<JsonObject> children(String name) {
    return ((List<?>) present(name)).stream().map(JsonObject::new).collect(Collectors.toList());
  }

  /** A list of whole numbers that must be present. */
  public List<Long> numbers(String name) {
    return ((List<?>) present(name))
        .stream().map(item -> ((Number) item).longValue()).collect(Collectors.toList());
  }

  /** A list of strings that may be null or absent. */
  @SuppressWarnings("unchecked")
  public @Nullable List<String> optionalTexts(String name) {
    return (List<String>) fields.get(name);
  }

  /** An object of strings that must be present, in its order. */
  @SuppressWarnings("unchecked")
  public Map<String, String> textsByName(String name) {
    return Collections.unmodifiableMap((Map<String, String>) present(name));
  }

  private Object present(String name) {
    Object value = fields.get(name);
    if (value == null) {
      throw new IllegalStateException("The engine's message has no '" + name + "'");
    }
    return value;
  }
}
