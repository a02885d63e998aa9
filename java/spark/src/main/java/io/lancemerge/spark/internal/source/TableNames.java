package io.lancemerge.spark.internal.source;

import io.lancemerge.TableNotFoundException;
import io.lancemerge.TableOptions;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.CatalogTable;
import io.lancemerge.internal.RestCatalog;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.jspecify.annotations.Nullable;

/**
 * Finds tables by the names that Spark's SQL has for them: URIs, or names in a Lance REST
 * namespace.
 */
final class TableNames {
  /** The settings that are the namespace's, and not its tables'. */
  private static final Pattern OF_NAMESPACE =
      Pattern.compile("auth_token|api_key|delimiter|timeout_millis|header\\..*");

  /** Those of the tables. */
  final SourceOptions options;

  private final String catalog;
  private final @Nullable RestCatalog rest;

  TableNames(String catalog, Map<String, String> settings) {
    Map<String, String> ofTables = new LinkedHashMap<>(settings);
    Map<String, String> ofNamespace = new LinkedHashMap<>(settings);
    String uri = ofTables.remove("uri");
    ofNamespace.keySet().removeIf(name -> uri == null || !OF_NAMESPACE.matcher(name).matches());
    ofTables.keySet().removeAll(ofNamespace.keySet());
    this.catalog = catalog;
    options = new SourceOptions(ofTables);
    options.checkForCatalog();
    rest = uri == null ? null : new RestCatalog(uri, ofNamespace);
  }

  String catalog() {
    return catalog;
  }

  /** Throws {@link TableNotFoundException} if the name can stand for no table. */
  TableLocation find(Identifier table) {
    if (rest != null) {
      return of(rest.locate(parts(table), Access.get().openOptions(options.tableOptions())));
    } else if (!isUri(table)) {
      throw new TableNotFoundException(table + " is no path or URI", null);
    }
    return new TableLocation(table.name(), options.tableOptions());
  }

  /** The place for a table, which a namespace chooses if it lacks the name. */
  TableLocation reserve(Identifier table, TableOptions given) {
    if (rest != null) {
      return of(rest.locateOrDeclare(parts(table), Access.get().openOptions(given)));
    } else if (!isUri(table)) {
      throw Catalyst.refuse(
          TableHandle.redact(table.name()),
          "a name that is no path or URI; write " + catalog + ".`/path/to/table.lance`");
    }
    return new TableLocation(table.name(), given);
  }

  /** Tables that are named by their URIs are in no list. */
  Identifier[] list(String[] namespace) {
    List<String> names = rest == null ? List.of() : rest.listTables(List.of(namespace));
    return names.stream().map(name -> Identifier.of(namespace, name)).toArray(Identifier[]::new);
  }

  /** A bare word is no table, since it would stand for a folder wherever the driver was started. */
  private static boolean isUri(Identifier table) {
    return table.namespace().length == 0 && table.name().matches("(?s).*[/\\\\].*");
  }

  private static List<String> parts(Identifier table) {
    return Stream.concat(Stream.of(table.namespace()), Stream.of(table.name()))
        .collect(Collectors.toList());
  }

  private static TableLocation of(CatalogTable table) {
    return new TableLocation(table.uri(), table.options());
  }
}
