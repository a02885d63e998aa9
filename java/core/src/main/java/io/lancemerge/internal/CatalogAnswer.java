package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceMergeException;
import io.lancemerge.StorageException;
import io.lancemerge.TableNotFoundException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a catalog has answered. It may hold credentials, so no error quotes more than its reason.
 */
final class CatalogAnswer {
  /** The codes for a missing namespace and table, and the status, which older servers repeat. */
  private static final Set<Object> NOT_FOUND = Set.of(1L, 4L, 404L);

  private static final int MOST_QUOTED = 500;

  private final CatalogSettings settings;
  private final String asked;
  private final int status;
  private final @Nullable Map<?, ?> fields;

  /** {@code asked} starts each error's sentence. */
  CatalogAnswer(CatalogSettings settings, String asked, int status, byte[] body) {
    this.settings = settings;
    this.asked = asked;
    this.status = status;
    fields = parse(body);
  }

  private static @Nullable Map<?, ?> parse(byte[] body) {
    try {
      Object value = Json.decode(body);
      return value instanceof Map ? (Map<?, ?>) value : null;
    } catch (RuntimeException notJson) {
      return null;
    }
  }

  int status() {
    return status;
  }

  /** Whether the catalog lacks the name. A wrong URI gives the same status, but no such code. */
  boolean isNotFound() {
    Object code = fields == null ? null : fields.get("code");
    return status == 404 && code != null && NOT_FOUND.contains(code);
  }

  /** Returns this answer if the request succeeded, and otherwise throws what it stands for. */
  CatalogAnswer orThrow() {
    if (status / 100 != 2) {
      throw failure();
    }
    if (fields == null) {
      throw malformed("is no JSON object");
    }
    return this;
  }

  private LanceMergeException failure() {
    String details = " (HTTP " + status + reason() + ")";
    if (isNotFound()) {
      return new TableNotFoundException(asked + " does not have that name" + details, null);
    }
    if (status == 400) {
      return new InvalidInputException(asked + " took the request as invalid" + details, null);
    }
    if (status == 401 || status == 403) {
      return new StorageException(asked + " refused access" + details, null);
    }
    if (status == 404 || status / 100 == 3) {
      return new StorageException(asked + " is not at that URI" + details, null);
    }
    return new StorageException(asked + " failed" + details, null);
  }

  private String reason() {
    Object error = fields == null ? null : fields.get("error");
    if (error instanceof Map) {
      error = ((Map<?, ?>) error).get("message");
    }
    if (!(error instanceof String)) {
      return "";
    }
    String text = settings.mask((String) error);
    return ": " + text.substring(0, Math.min(text.length(), MOST_QUOTED));
  }

  StorageException malformed(String problem) {
    return new StorageException(asked + " gave an answer that " + problem, null);
  }

  /** A string, which is empty if it is absent. */
  String text(String name) {
    return field(name, String.class, "");
  }

  /** A boolean, which is false if it is absent. */
  boolean flag(String name) {
    return field(name, Boolean.class, false);
  }

  /** A list of strings that must be present. */
  List<String> texts(String name) {
    List<String> texts = new ArrayList<>();
    for (Object item : as(List.class, value(name), name)) {
      texts.add(as(String.class, item, name));
    }
    return texts;
  }

  /** An object of strings, which is empty if it is absent. Whole numbers and booleans are spelt. */
  Map<String, String> textsByName(String name) {
    Map<String, String> texts = new LinkedHashMap<>();
    Map<?, ?> object = field(name, Map.class, Map.of());
    object.forEach(
        (key, value) -> {
          boolean isSpelt = value instanceof Long || value instanceof Boolean;
          texts.put((String) key, isSpelt ? value.toString() : as(String.class, value, name));
        });
    return texts;
  }

  private @Nullable Object value(String name) {
    return fields == null ? null : fields.get(name);
  }

  private <T> T field(String name, Class<T> type, T absent) {
    return value(name) == null ? absent : as(type, value(name), name);
  }

  private <T> T as(Class<T> type, @Nullable Object value, String name) {
    if (!type.isInstance(value)) {
      throw malformed("has no valid '" + name + "'");
    }
    return type.cast(value);
  }
}
