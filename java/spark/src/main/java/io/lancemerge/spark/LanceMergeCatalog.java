package io.lancemerge.spark;

import io.lancemerge.spark.internal.source.TableCatalogBase;

/**
 * Makes Lance tables known to Spark's SQL. With {@code
 * spark.sql.catalog.lance=io.lancemerge.spark.LanceMergeCatalog}, a table is {@code lance.`uri`}.
 * Settings that start with {@code spark.sql.catalog.lance.} are the options of its tables. With the
 * setting {@code uri}, tables have the names of that Lance REST namespace instead.
 */
public final class LanceMergeCatalog extends TableCatalogBase {
  /** Spark calls this. */
  public LanceMergeCatalog() {}
}
