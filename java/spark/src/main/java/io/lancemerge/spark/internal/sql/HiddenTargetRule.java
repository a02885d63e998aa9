package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.compat.Catalyst;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MergeIntoTable;
import org.apache.spark.sql.catalyst.plans.logical.UpdateTable;
import org.apache.spark.sql.catalyst.rules.Rule;

/**
 * Puts the table of an UPDATE or a MERGE behind a filter that is always true. Iceberg's extension
 * for Spark 3.5 takes any V2 table that it finds there for its own, so this must run before it.
 */
public final class HiddenTargetRule extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (!Catalyst.IS_SPARK_3 || !(plan instanceof UpdateTable || plan instanceof MergeIntoTable)) {
      return plan;
    }
    LogicalPlan target = Catalyst.children(plan).get(0);
    if (hides(target) || Statement.ourTable(target) == null) {
      return plan;
    }
    LogicalPlan hidden = new Filter(Literal.TrueLiteral(), target);
    return Catalyst.copy(plan, field -> field == target ? hidden : field);
  }

  static boolean hides(LogicalPlan node) {
    return node instanceof Filter && ((Filter) node).condition().equals(Literal.TrueLiteral());
  }
}
