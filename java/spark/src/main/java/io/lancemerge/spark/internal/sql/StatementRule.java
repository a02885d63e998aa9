package io.lancemerge.spark.internal.sql;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.write.StreamBatches;
import io.lancemerge.spark.internal.write.TableWriter;
import io.lancemerge.spark.internal.write.WriteCommand;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.AliasIdentifier;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MergeIntoTable;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.Option;

/**
 * Replaces a resolved MERGE, UPDATE or DELETE on one of our tables with the command that runs it.
 */
public final class StatementRule extends Rule<LogicalPlan> {
  private static final List<String> COUNTS =
      List.of("num_affected_rows", "num_updated_rows", "num_deleted_rows", "num_inserted_rows");

  private final SparkSession spark;

  /** For the analyzer of one session. */
  public StatementRule(SparkSession spark) {
    this.spark = spark;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    Statement statement = plan.resolved() ? Statement.of(spark, plan) : null;
    if (statement == null) {
      return plan;
    }
    Supplier<JsonObject> keyed = KeyedMerge.of(statement);
    Supplier<JsonObject> write = keyed == null ? new AddressedMerge(statement) : keyed;
    String name =
        statement.verb
            + (keyed == null ? " by address" : " by keys")
            + " in "
            + statement.table.name();
    Dataset<Row> source = statement.source;
    Supplier<JsonObject> inStream = source == null ? write : () -> StreamBatches.run(source, write);
    return new WriteCommand(
        spark,
        name,
        source == null ? COUNTS.subList(0, 1) : COUNTS,
        () -> TableWriter.withSparksErrors(inStream));
  }

  /** Runs a MERGE whose two names stand for a table and a Dataset. It needs no extension. */
  public static void runMerge(String sql, StatementTarget table, Dataset<Row> source) {
    SparkSession spark = source.sparkSession();
    LogicalPlan parsed = Scala.call(spark.sessionState().sqlParser(), "parsePlan", sql);
    if (!(parsed instanceof MergeIntoTable)) {
      throw Arguments.invalid("The option merge must be a MERGE INTO statement");
    }
    MergeIntoTable merge = (MergeIntoTable) parsed;
    LogicalPlan target =
        named(
            merge.targetTable(),
            DataSourceV2Relation.create(table, Option.empty(), Option.empty()));
    LogicalPlan rows = named(merge.sourceTable(), source.queryExecution().analyzed());
    LogicalPlan bound =
        Catalyst.copy(
            (LogicalPlan) merge,
            field ->
                field == merge.targetTable()
                    ? target
                    : field == merge.sourceTable() ? rows : field);
    LogicalPlan hidden = new HiddenTargetRule().apply(new NestedKeysRule(spark).apply(bound));
    // A statement that is still unresolved fails in Spark's own check.
    Catalyst.dataset(
        spark, new StatementRule(spark).apply(spark.sessionState().analyzer().execute(hidden)));
  }

  /** Gives a plan the name that a statement has for one of its sides. */
  private static LogicalPlan named(LogicalPlan side, LogicalPlan plan) {
    LogicalPlan relation = side instanceof SubqueryAlias ? ((SubqueryAlias) side).child() : side;
    if (!(relation instanceof UnresolvedRelation)) {
      throw Arguments.invalid(
          "In the option merge, INTO and USING take only names, which stand for the table and the Dataset");
    }
    List<String> parts = Scala.items(relation, "multipartIdentifier");
    String name =
        side instanceof SubqueryAlias
            ? ((SubqueryAlias) side).alias()
            : parts.get(parts.size() - 1);
    return new SubqueryAlias(new AliasIdentifier(name), plan);
  }
}
