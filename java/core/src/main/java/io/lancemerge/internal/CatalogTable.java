package io.lancemerge.internal;

import io.lancemerge.internal.protocol.OpenOptions;

/** Where a catalog has a table, and how to open it. Nothing may be stored there yet. */
public final class CatalogTable {
  private final String uri;
  private final OpenOptions options;

  CatalogTable(String uri, OpenOptions options) {
    this.uri = uri;
    this.options = options;
  }

  /** The table's location. */
  public String uri() {
    return uri;
  }

  /** The caller's options with the catalog's. A supplier that they gain is a serializable value. */
  public OpenOptions options() {
    return options;
  }
}
