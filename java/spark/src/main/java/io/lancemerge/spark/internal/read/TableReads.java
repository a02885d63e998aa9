package io.lancemerge.spark.internal.read;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.table.TableLocation;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.CachedData;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Function1;

/** Finds the plans that follow a table's latest version, under whichever name. */
public final class TableReads {
  private static final Logger LOG = LoggerFactory.getLogger(TableReads.class);

  private TableReads() {}

  /** How often a plan and its subqueries read the table. */
  public static int count(LogicalPlan plan, TableLocation location) {
    int[] reads = {0};
    Catalyst.replace(
        plan,
        node -> {
          Table read =
              node instanceof DataSourceV2Relation ? ((DataSourceV2Relation) node).table() : null;
          if (read instanceof ReadableTable
              && ((ReadableTable) read).isLatest()
              && ((ReadableTable) read).location().isSameTable(location)) {
            reads[0]++;
          }
          return node;
        });
    return reads[0];
  }

  /**
   * Has Spark compute again what it has cached of a table. Its public methods go by one name only.
   */
  public static void refreshCaches(SparkSession spark, TableLocation location) {
    Function1<CachedData, Object> isStale = cached -> count(cached.plan(), location) > 0;
    try {
      Scala.callPrivate(spark.sharedState().cacheManager(), "recacheByCondition", spark, isStale);
    } catch (Exception e) {
      // The write has committed, and must not look as if it had failed.
      LOG.warn("Cannot refresh what Spark has cached of {}", location, e);
    }
  }
}
