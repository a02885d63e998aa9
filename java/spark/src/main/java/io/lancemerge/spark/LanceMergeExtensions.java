package io.lancemerge.spark;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.sql.HiddenTargetRule;
import io.lancemerge.spark.internal.sql.NestedKeysRule;
import io.lancemerge.spark.internal.sql.StatementRule;
import io.lancemerge.spark.internal.sql.UnlistedColumnsRule;
import org.apache.spark.sql.SparkSessionExtensions;
import scala.Function1;
import scala.runtime.BoxedUnit;

/**
 * Adds {@code MERGE INTO}, {@code UPDATE} and {@code DELETE} on Lance tables to Spark's SQL, if it
 * is named in {@code spark.sql.extensions}. It leaves statements on other tables alone.
 */
public final class LanceMergeExtensions implements Function1<SparkSessionExtensions, BoxedUnit> {
  /** Spark calls this. */
  public LanceMergeExtensions() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    if (!Catalyst.IS_SPARK_3) {
      // These run before all other extensions' rules, whichever of them is named first.
      extensions.injectHintResolutionRule(NestedKeysRule::new);
    }
    extensions.injectResolutionRule(NestedKeysRule::new);
    extensions.injectResolutionRule(spark -> new HiddenTargetRule());
    extensions.injectResolutionRule(spark -> new UnlistedColumnsRule());
    extensions.injectPostHocResolutionRule(StatementRule::new);
    return BoxedUnit.UNIT;
  }
}
