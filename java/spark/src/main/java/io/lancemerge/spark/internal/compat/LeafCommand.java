package io.lancemerge.spark.internal.compat;

import java.util.List;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreePattern;
import org.apache.spark.sql.execution.command.RunnableCommand;

/**
 * What Scala would generate for a command without children. It is never copied, and equals only
 * itself.
 */
public abstract class LeafCommand extends LogicalPlan implements RunnableCommand, Scala212Command {
  @Override
  public abstract scala.collection.immutable.Seq<Attribute> output();

  @Override
  public abstract scala.collection.immutable.Seq<Row> run(SparkSession spark);

  @Override
  public final scala.collection.immutable.Seq<LogicalPlan> children() {
    return Scala.sequence(List.of());
  }

  @Override
  public final LogicalPlan withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> none) {
    return this;
  }

  @Override
  public final LogicalPlan makeCopy(Object[] none) {
    return this;
  }

  @Override
  public final LogicalPlan clone() {
    return this;
  }

  @Override
  public final scala.collection.immutable.Seq<scala.Enumeration.Value> nodePatterns() {
    return Scala.sequence(List.of(TreePattern.COMMAND()));
  }

  /** Only the initializer of the trait would call this, and Java does not run that. */
  @Override
  @SuppressWarnings("checkstyle:MethodName")
  public final void org$apache$spark$sql$catalyst$plans$logical$Command$_setter_$nodePatterns_$eq(
      scala.collection.immutable.Seq<scala.Enumeration.Value> patterns) {
    throw new UnsupportedOperationException();
  }

  @Override
  public final int productArity() {
    return 0;
  }

  @Override
  public final Object productElement(int position) {
    throw new IndexOutOfBoundsException(position);
  }

  @Override
  public final boolean canEqual(Object other) {
    return other == this;
  }
}
