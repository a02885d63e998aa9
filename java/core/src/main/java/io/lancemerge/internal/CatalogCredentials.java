package io.lancemerge.internal;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Asks a catalog for one table's storage options. A copy in another process asks from there. */
final class CatalogCredentials implements Supplier<Map<String, String>>, Serializable {
  private static final long serialVersionUID = 1L;

  private final RestCatalog catalog;
  private final String[] name;
  private final String location;

  /** The options that came with the location, which save the first request. */
  private transient @Nullable Map<String, String> unused;

  CatalogCredentials(
      RestCatalog catalog, List<String> name, String location, Map<String, String> first) {
    this.catalog = catalog;
    this.name = name.toArray(new String[0]);
    this.location = location;
    unused = first;
  }

  @Override
  public Map<String, String> get() {
    Map<String, String> first = takeUnused();
    return first != null && isFresh(first) ? first : catalog.renew(List.of(name), location);
  }

  private synchronized @Nullable Map<String, String> takeUnused() {
    Map<String, String> first = unused;
    unused = null;
    return first;
  }

  private static boolean isFresh(Map<String, String> options) {
    try {
      return Long.parseLong(options.get(RestCatalog.EXPIRY)) > System.currentTimeMillis() + 10_000;
    } catch (NumberFormatException leftForTheEngineToReport) {
      return true;
    }
  }

  private List<Object> parts() {
    return List.of(catalog, List.of(name), location);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CatalogCredentials
        && parts().equals(((CatalogCredentials) other).parts());
  }

  @Override
  public int hashCode() {
    return parts().hashCode();
  }
}
