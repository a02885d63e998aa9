package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.StorageException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.UnsupportedTableException;
import io.lancemerge.internal.protocol.JsonWritable;
import io.lancemerge.internal.protocol.OpenOptions;
import java.io.Serializable;
import java.net.URLEncoder;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A client of a Lance REST namespace. It only finds and reserves locations; {@link TableHandle}
 * opens and creates the tables there. Immutable. Its serialized form holds its secrets.
 */
public final class RestCatalog implements Serializable {
  static final String EXPIRY = "expires_at_millis";

  private static final long serialVersionUID = 1L;
  private static final int CONFLICT = 409;
  private static final int MOST_DECLARATIONS = 3;

  private final CatalogSettings settings;

  /** Checks the arguments of {@link io.lancemerge.LanceCatalog#rest}, and sends nothing. */
  public RestCatalog(String uri, Map<String, String> properties) {
    settings = new CatalogSettings(uri, properties);
  }

  /**
   * Finds a table, and adds what the catalog hands out to the caller's options.
   *
   * @throws TableNotFoundException if the catalog does not have the name
   */
  public CatalogTable locate(List<String> name, OpenOptions options) {
    return table(name, post("describe", name), options);
  }

  /** As {@link #locate}, but has the catalog choose a location for a name that it lacks. */
  public CatalogTable locateOrDeclare(List<String> name, OpenOptions options) {
    CatalogAnswer found = post("describe", name);
    for (int attempt = 1; found.isNotFound(); attempt++) {
      CatalogAnswer declared = post("declare", name);
      // A conflict is with another writer's declaration, or with a repetition of this one.
      if (declared.status() != CONFLICT) {
        declared.orThrow();
      }
      // The two answers may spell the location differently, and all later ones are descriptions.
      found = post("describe", name);
      if (found.isNotFound() && (declared.status() != CONFLICT || attempt == MOST_DECLARATIONS)) {
        return table(name, declared, options);
      }
    }
    return table(name, found, options);
  }

  /** The tables of a namespace, from all pages. The root's name is the empty list. */
  public List<String> listTables(List<String> namespace) {
    String id = namespace.isEmpty() ? settings.delimiter : id(namespace);
    String first = target("namespace", id, "table/list");
    String purpose = "list the namespace " + namespace;
    Set<String> tables = new LinkedHashSet<>();
    Set<String> tokens = new HashSet<>();
    for (String target = first; ; ) {
      CatalogAnswer page = new CatalogRequest(settings, purpose, target, null).send().orThrow();
      tables.addAll(page.texts("tables"));
      String token = page.text("page_token");
      if (token.isEmpty()) {
        return List.copyOf(tables);
      }
      if (!tokens.add(token)) {
        throw page.malformed("leads back to an earlier page");
      }
      target = first + "&page_token=" + escape(token);
    }
  }

  /** New storage options for a table that was found at {@code location}. */
  Map<String, String> renew(List<String> name, String location) {
    CatalogAnswer answer = post("describe", name);
    String now = location(name, answer);
    if (!now.equals(location)) {
      throw new StorageException(
          ("The catalog at " + this + " now has the table " + name + " at ")
              + (TableHandle.redact(now) + "; open it again"),
          null);
    }
    return answer.textsByName("storage_options");
  }

  private CatalogTable table(List<String> name, CatalogAnswer answer, OpenOptions given) {
    String location = location(name, answer);
    Map<String, String> vended = answer.textsByName("storage_options");
    if (!vended.containsKey(EXPIRY)) {
      return new CatalogTable(
          location, given.withStorageOptions(settings.storageOptions(), vended));
    }
    return new CatalogTable(
        location,
        given
            .withStorageOptions(settings.storageOptions(), Map.of())
            .withCredentials(new CatalogCredentials(this, name, location, vended)));
  }

  /** The location of a table whose versions are those in its store. */
  private String location(List<String> name, CatalogAnswer answer) {
    if (answer.orThrow().flag("managed_versioning")) {
      throw new UnsupportedTableException(
          ("The catalog at " + this + " manages the versions of the table " + name)
              + " (managed_versioning), and this library cannot commit through it; use Lance",
          null);
    }
    String location = answer.text("location");
    if (location.isEmpty()) {
      throw answer.malformed("has no location");
    }
    return location;
  }

  private CatalogAnswer post(String operation, List<String> name) {
    String target = target("table", id(name), operation);
    JsonWritable body = json -> json.put("id", name).put("vend_credentials", true);
    String text = new String(Json.encodeMessage(body)[0], UTF_8);
    return new CatalogRequest(settings, operation + " the table " + name, target, text).send();
  }

  private String target(String kind, String id, String operation) {
    return ("/v1/" + kind + "/" + escape(id) + "/" + operation)
        + ("?delimiter=" + escape(settings.delimiter));
  }

  /** The parts of a name as one text, from which the server gets the same parts. */
  private String id(List<String> name) {
    if (name.isEmpty() || name.contains("")) {
      throw Arguments.invalid("A name in a catalog needs at least one part, and none may be empty");
    }
    String id = String.join(settings.delimiter, name);
    if (!List.of(id.split(Pattern.quote(settings.delimiter), -1)).equals(name)) {
      throw Arguments.invalid(
          ("The name " + name + " holds the catalog's delimiter '" + settings.delimiter)
              + "'; pass each part by itself, or set the property 'delimiter'");
    }
    if (name.contains(".") || name.contains("..") || !UTF_8.newEncoder().canEncode(id)) {
      throw Arguments.invalid("The name " + Json.lossy(name.toString()) + " cannot be in a URL");
    }
    return id;
  }

  private static String escape(String text) {
    return URLEncoder.encode(text, UTF_8).replace("+", "%20");
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof RestCatalog && settings.equals(((RestCatalog) other).settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  /** The catalog's URI, which holds no secret. */
  @Override
  public String toString() {
    return settings.uri;
  }
}
