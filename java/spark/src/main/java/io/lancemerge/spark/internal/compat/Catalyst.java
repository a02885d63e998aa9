package io.lancemerge.spark.internal.compat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Spark's plans and expressions, in ways that link on Spark 3.5 and 4. */
public final class Catalyst {
  public static final boolean IS_SPARK_3 =
      org.apache.spark.package$.MODULE$.SPARK_VERSION().startsWith("3.");

  private Catalyst() {}

  /** Analyzes a plan, and runs it if it is a command. */
  public static Dataset<Row> dataset(SparkSession spark, LogicalPlan plan) {
    return Scala.call(object(IS_SPARK_3 ? "Dataset" : "classic.Dataset"), "ofRows", spark, plan);
  }

  /** A Dataset of rows that are already planned. */
  public static Dataset<Row> dataset(SparkSession spark, RDD<InternalRow> rows, StructType schema) {
    return Scala.call(spark, "internalCreateDataFrame", rows, schema, false);
  }

  /**
   * A Dataset that has the attributes and statistics of another, and takes its rows from an RDD.
   */
  public static Dataset<Row> withRows(Dataset<Row> origin, RDD<InternalRow> rows) {
    return dataset(
        origin.sparkSession(),
        Scala.call(object("execution.LogicalRDD"), "fromDataset", rows, origin, false));
  }

  /** An expression for the Dataset API. */
  public static Column column(Expression expression) {
    if (!IS_SPARK_3) {
      return Scala.call(object("classic.ExpressionUtils"), "column", expression);
    }
    return Scala.call(object("Column"), "apply", expression);
  }

  /** New attributes for some columns. */
  public static List<Attribute> attributes(StructType columns) {
    scala.collection.Iterable<Attribute> attributes =
        Scala.call(object("catalyst.types.DataTypeUtils"), "toAttributes", columns);
    return Scala.toList(attributes.iterator());
  }

  /** The columns of a plan. */
  public static List<Attribute> output(LogicalPlan plan) {
    return Scala.items(plan, "output");
  }

  /** The children of a plan or an expression. */
  public static <T extends TreeNode<T>> List<T> children(T node) {
    return Scala.items(node, "children");
  }

  /** A plan or an expression, and all below it. */
  public static <T extends TreeNode<T>> List<T> nodes(T root) {
    List<T> nodes = new ArrayList<>(List.of(root));
    for (int i = 0; i < nodes.size(); i++) {
      nodes.addAll(children(nodes.get(i)));
    }
    return nodes;
  }

  /** A copy of a node, in which each field of its case class has passed through a function. */
  public static <T extends TreeNode<T>> T copy(T node, UnaryOperator<Object> field) {
    return node.makeCopy(Scala.fields(node).stream().map(field).toArray());
  }

  /** Replaces the nodes of a plan, and of its subqueries, for which a function returns another. */
  public static LogicalPlan replace(LogicalPlan plan, UnaryOperator<LogicalPlan> replacement) {
    return plan.transformUpWithSubqueries(everywhere(replacement));
  }

  /** Replaces the expressions of one node, at any depth, for which a function returns another. */
  public static LogicalPlan replaceExpressions(
      LogicalPlan node, UnaryOperator<Expression> replacement) {
    return (LogicalPlan) node.transformExpressionsUp(everywhere(replacement));
  }

  private static <T> scala.PartialFunction<T, T> everywhere(UnaryOperator<T> function) {
    return new scala.runtime.AbstractPartialFunction<T, T>() {
      @Override
      public boolean isDefinedAt(T value) {
        return true;
      }

      @Override
      public T apply(T value) {
        return function.apply(value);
      }
    };
  }

  /** Throws the error with which Spark refuses an operation at analysis. It never returns. */
  public static RuntimeException refuse(Object table, String operation) {
    Map<String, String> parameters = Map.of("tableName", "`" + table + "`", "operation", operation);
    throw Scala.rethrow(
        new AnalysisException("UNSUPPORTED_FEATURE.TABLE_OPERATION", Scala.map(parameters)));
  }

  /** The id of the streaming query that this thread works for, if any. */
  public static @Nullable String streamId(SparkSession spark) {
    return spark.sparkContext().getLocalProperty("sql.streaming.queryId");
  }

  /** One of Spark SQL's Scala objects. */
  public static Object object(String name) {
    try {
      return Class.forName("org.apache.spark.sql." + name + "$").getField("MODULE$").get(null);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("lance-merge does not work with this version of Spark", e);
    }
  }
}
