package io.lancemerge.spark;

import io.lancemerge.spark.internal.source.TableCatalogBase;
/**
 * Makes Lance tables known to Spark's SQL. With {@code
 * spark.sql.catalog.lance=io.lancemerge.spark.LanceMergeCatalog}, a table is {@code lance.`uri`}.
 * Settings that start with {@code spark.sql.catalog.lance.} are the options of its tables.
 */
public final class LanceMergeCatalog extends TableCatalogBase {
  /** Spark calls this. */
  public LanceMergeCatalog() {}
}
