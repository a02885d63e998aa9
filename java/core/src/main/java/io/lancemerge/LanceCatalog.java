package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.CatalogTable;
import io.lancemerge.internal.RestCatalog;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.rows.RowSchemas;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * A catalog that knows tables by name. It gives each table's location, and credentials that are
 * asked for again before they expire. Immutable, and holds nothing that needs closing.
 *
 * <p>A name is that of each namespace, and then the table's. A catalog that cannot be reached or
 * that refuses the caller gives a {@link StorageException}. A table whose versions the catalog
 * manages gives an {@link UnsupportedTableException}.
 */
public final class LanceCatalog {
  private final RestCatalog catalog;

  private LanceCatalog(RestCatalog catalog) {
    this.catalog = catalog;
  }

  /**
   * A Lance REST namespace at an {@code http:} or {@code https:} URI. Nothing is sent yet.
   *
   * @param properties any of {@code auth_token}, {@code api_key}, {@code header.<name>}, {@code
   *     delimiter}, {@code timeout_millis}, and {@code storage.<key>} for each table's store
   * @throws InvalidInputException if the URI or a property is not valid
   */
  public static LanceCatalog rest(String uri, Map<String, String> properties) {
    return new LanceCatalog(new RestCatalog(uri, properties));
  }

  /** Opens a table with the default options; see {@link #open(TableOptions, String...)}. */
  public LanceTable open(String... name) {
    return open(TableOptions.builder().build(), name);
  }

  /**
   * Opens a table. The catalog's storage options replace those of the same names.
   *
   * @throws TableNotFoundException if there is none
   */
  public LanceTable open(TableOptions options, String... name) {
    OpenOptions own = required(options, "options").openOptions();
    CatalogTable table = catalog.locate(Arguments.listOf(name, "name"), own);
    return new LanceTable(TableHandle.open(table.uri(), table.options()));
  }

  /** With the default options; see {@link #openOrCreate(Schema, TableOptions, String...)}. */
  public LanceTable openOrCreate(Schema schema, String... name) {
    return openOrCreate(schema, TableOptions.builder().build(), name);
  }

  /**
   * Opens a table, whatever its schema, and creates it first if there is none, where the catalog
   * says. Of several processes that race, one creates it and all open it. It creates no namespace.
   */
  public LanceTable openOrCreate(Schema schema, TableOptions options, String... name) {
    required(schema, "schema");
    OpenOptions own = required(options, "options").openOptions();
    CatalogTable table = catalog.locateOrDeclare(Arguments.listOf(name, "name"), own);
    return new LanceTable(TableHandle.openOrCreate(table.uri(), schema, table.options()));
  }

  /** With the default options; see {@link #openOrCreate(Class, TableOptions, String...)}. */
  public LanceTable openOrCreate(Class<?> rowClass, String... name) {
    return openOrCreate(rowClass, TableOptions.builder().build(), name);
  }

  /** As {@link #openOrCreate(Schema, TableOptions, String...)}, for a record or bean class. */
  public LanceTable openOrCreate(Class<?> rowClass, TableOptions options, String... name) {
    return openOrCreate(RowSchemas.of(required(rowClass, "rowClass")), options, name);
  }

  /** Shows the catalog's URI, and none of its properties. */
  @Override
  public String toString() {
    return "LanceCatalog{" + catalog + "}";
  }
}
