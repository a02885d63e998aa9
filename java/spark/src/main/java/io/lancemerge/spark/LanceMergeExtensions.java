package io.lancemerge.spark;

import io.lancemerge.spark.internal.sql.UnlistedColumnsRule;
import scala.runtime.BoxedUnit;
import scala.Function1;
import org.apache.spark.sql.SparkSessionExtensions;
import io.lancemerge.spark.internal.sql.StatementRule;
/**
 * Adds {@code MERGE INTO}, {@code UPDATE} and {@code DELETE} on Lance tables to Spark's SQL, if it is
 * named in {@code spark.sql.extensions}. It leaves statements on other tables alone.
 */
public final class LanceMergeExtensions implements Function1<SparkSessionExtensions, BoxedUnit> {
  /** Spark calls this. */
  public LanceMergeExtensions() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectResolutionRule(spark -> new UnlistedColumnsRule());
    extensions.injectPostHocResolutionRule(StatementRule::new);
    return BoxedUnit.UNIT;
  }
}
