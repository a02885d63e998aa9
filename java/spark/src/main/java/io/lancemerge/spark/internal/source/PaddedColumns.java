package io.lancemerge.spark.internal.source;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.types.NullType;

/**
 * Before a write to a catalog's table, Spark adds the columns that the Dataset lacks, as NULLs. An
 * upsert would store those over the table's values.
 */
final class PaddedColumns {
  private PaddedColumns() {}

  /** The rows with only the columns that the user gave. */
  static Dataset<Row> remove(Dataset<Row> rows) {
    LogicalPlan plan = rows.queryExecution().analyzed();
    return rows.select(
        Catalyst.output(plan).stream()
            .filter(column -> !isPadding(column, plan))
            .map(Catalyst::column)
            .toArray(Column[]::new));
  }

  /** Spark's NULL has the column's type, while a user's has none until it is cast. */
  private static boolean isPadding(Expression value, LogicalPlan input) {
    if (value instanceof Literal) {
      return ((Literal) value).value() == null && !(value.dataType() instanceof NullType);
    } else if (value instanceof Alias || value instanceof Cast) {
      return isPadding(Catalyst.children(value).get(0), input);
    } else if (!(value instanceof Attribute && input instanceof Project)) {
      return false;
    }
    return Scala.<NamedExpression>items(input, "projectList").stream()
        .filter(own -> own.exprId().equals(((Attribute) value).exprId()))
        .anyMatch(own -> isPadding((Expression) own, ((Project) input).child()));
  }
}
