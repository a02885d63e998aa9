package io.lancemerge.spark.internal.compat;

import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

/** A command's methods as Spark for Scala 2.12 calls them. The compiler adds the bridges. */
interface Scala212Command {
  scala.collection.Seq<LogicalPlan> children();

  scala.collection.Seq<scala.Enumeration.Value> nodePatterns();

  scala.collection.Seq<Attribute> output();

  scala.collection.Seq<Row> run(SparkSession spark);
}
