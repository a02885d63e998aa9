package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.plans.logical.InsertIntoStatement;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Option;

/**
 * Gives NULL to the columns that an INSERT does not list, which Spark does only for its own tables.
 */
public final class UnlistedColumnsRule extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (!(plan instanceof InsertIntoStatement)) {
      return plan;
    }
    InsertIntoStatement insert = (InsertIntoStatement) plan;
    Object listed = Scala.call(insert, "userSpecifiedCols");
    List<String> names = Scala.items(insert, "userSpecifiedCols");
    if (Statement.ourTable(insert.table()) == null
        || names.isEmpty()
        || !insert.query().resolved()
        || Catalyst.output(insert.query()).size() != names.size()) {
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
    Object query =
        Scala.call(
            Catalyst.object("catalyst.plans.logical.Project"),
            "apply",
            Scala.sequence(values),
            insert.query());
    return Catalyst.copy(
        plan,
        field -> field == listed ? Scala.sequence(names) : field == insert.query() ? query : field);
  }
}
