package io.lancemerge.spark.internal.sql;

import java.util.ArrayList;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import io.lancemerge.spark.internal.compat.Catalyst;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.catalyst.plans.logical.InsertIntoStatement;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.Option;
import org.apache.spark.sql.catalyst.rules.Rule;
import io.lancemerge.spark.internal.compat.Scala;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
/** Gives NULL to the columns that an INSERT does not list, which Spark does only for its own tables. */
public final class UnlistedColumnsRule extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (!(plan instanceof InsertIntoStatement)) {
      return plan;
    }
    InsertIntoStatement insert = (InsertIntoStatement) plan;
    Object listed = Scala.call(insert, "userSpecifiedCols");
    List<String> names = Scala.items(insert, "userSpecifiedCols");
    boolean isOurs = insert.table() instanceof DataSourceV2Relation && ((DataSourceV2Relation) insert.table()).table() instanceof StatementTarget;
    if (!isOurs || names.isEmpty() || !insert.query().resolved() || Catalyst.output(insert.query()).size() != names.size()) {
      return plan;
    }
    List<Object> values = new ArrayList<>(Catalyst.output(insert.query()));
    int given = values.size();
    for (Attribute column : Catalyst.output(insert.table())) {
      if (column.nullable() && names.stream().noneMatch(column.name()::equalsIgnoreCase)) {
        names.add(column.name());
        values.add(new UnresolvedAlias(new Literal(null, column.dataType()), Option.empty()));
      }
    }
    if (values.size() == given) {
      return plan;
    }
    Object query = Scala.call(Catalyst.object("catalyst.plans.logical.Project"), "apply", Scala.sequence(values), insert.query());
    return Catalyst.copy(plan, field -> field == listed ? Scala.sequence(names) : field == insert.query() ? query : field);
  }
}
