package io.lancemerge.internal;

import java.io.Serializable;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.http.HttpRequest;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The checked URI and properties of a REST catalog. Its headers may be secrets. */
final class CatalogSettings implements Serializable {
  private static final long serialVersionUID = 1L;

  /** It has no slash at its end. */
  final String uri;

  final String delimiter;
  final long timeoutMillis;

  private final TreeMap<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
  private final TreeMap<String, String> storageOptions = new TreeMap<>();

  CatalogSettings(String uri, Map<String, String> properties) {
    this.uri = checkedUri(Arguments.required(uri, "uri"));
    Map<String, String> rest = Arguments.copyOf(properties, "properties");
    delimiter = rest.getOrDefault("delimiter", "$");
    if (delimiter.isEmpty()) {
      throw Arguments.invalid("The catalog's delimiter must not be empty");
    }
    timeoutMillis = checkedTimeout(rest.getOrDefault("timeout_millis", "30000"));
    rest.keySet().removeAll(List.of("delimiter", "timeout_millis"));
    rest.forEach(this::add);
  }

  private static String checkedUri(String text) {
    String problem =
        "A catalog's URI must be http://host or https://host, with at most a port and a path;"
            + " pass credentials as properties";
    URI uri;
    try {
      uri = new URI(text);
    } catch (URISyntaxException quotesTheUri) {
      throw Arguments.invalid(problem);
    }
    if (!String.valueOf(uri.getScheme()).matches("(?i)https?")
        || uri.getHost() == null
        || uri.getPort() > 65_535
        || uri.getRawUserInfo() != null
        || uri.getRawQuery() != null
        || uri.getRawFragment() != null) {
      throw Arguments.invalid(problem);
    }
    return text.replaceFirst("/+$", "");
  }

  private static long checkedTimeout(String text) {
    if (!text.matches("[1-9][0-9]{0,8}")) {
      throw Arguments.invalid(
          "The catalog's timeout_millis must be from 1 to 999999999, but is '" + text + "'");
    }
    return Long.parseLong(text);
  }

  private void add(String key, String value) {
    String afterDot = key.substring(key.indexOf('.') + 1);
    if (key.startsWith("storage.")) {
      storageOptions.put(afterDot, value);
    } else if (key.startsWith("header.") || key.startsWith("headers.")) {
      addHeader(key, afterDot, value);
    } else if (key.equals("auth_token")) {
      addHeader(key, "Authorization", "Bearer " + value);
    } else if (key.equals("api_key")) {
      addHeader(key, "x-api-key", value);
    } else {
      throw Arguments.invalid(
          ("The catalog property '" + key + "' is not known; use auth_token, api_key,")
              + " header.<name>, delimiter, timeout_millis or storage.<key>"
              + (key.startsWith("tls.") ? ". TLS follows the JVM's key and trust stores" : ""));
    }
  }

  private void addHeader(String property, String name, String value) {
    try {
      HttpRequest.newBuilder().header(name, value);
    } catch (IllegalArgumentException quotesTheValue) {
      throw Arguments.invalid(
          ("The catalog property '" + property + "' cannot be sent as a header: its name is")
              + " reserved, or it holds a character such as a line break");
    }
    if (headers.put(name, value) != null) {
      throw Arguments.invalid("Two of the catalog's properties set the header " + name);
    }
  }

  Map<String, String> headers() {
    return Collections.unmodifiableMap(headers);
  }

  Map<String, String> storageOptions() {
    return Collections.unmodifiableMap(storageOptions);
  }

  /** Hides the headers' values, which a server may quote, with or without a scheme like Bearer. */
  String mask(String text) {
    String masked = text;
    for (String value : headers.values()) {
      String secret = value.substring(value.indexOf(' ') + 1);
      masked = secret.length() < 6 ? masked : masked.replace(secret, "***");
    }
    return masked;
  }

  private List<Object> parts() {
    // The map itself compares its keys without their case, but hashes them with it.
    return List.of(uri, delimiter, timeoutMillis, Map.copyOf(headers), storageOptions);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CatalogSettings && parts().equals(((CatalogSettings) other).parts());
  }

  @Override
  public int hashCode() {
    return parts().hashCode();
  }
}
