package io.lancemerge.spark.internal.sql;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.protocol.Clause;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.read.ReadableTable;
import io.lancemerge.spark.internal.read.TableReads;
import io.lancemerge.spark.internal.table.ArrowSchemas;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Generator;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.SubqueryExpression;
import org.apache.spark.sql.catalyst.expressions.WindowExpression;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.plans.logical.Assignment;
import org.apache.spark.sql.catalyst.plans.logical.DeleteAction;
import org.apache.spark.sql.catalyst.plans.logical.DeleteFromTable;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MergeAction;
import org.apache.spark.sql.catalyst.plans.logical.MergeIntoTable;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.UpdateTable;
import org.apache.spark.sql.catalyst.plans.logical.View;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A resolved MERGE, UPDATE or DELETE. The last two have no source, and one clause that acts on the
 * table's rows as a by-source clause does.
 */
final class Statement {
  final SparkSession spark;

  /** {@code merge}, {@code update} or {@code delete}. */
  final String verb;

  final DataSourceV2Relation relation;
  final StatementTarget table;
  final @Nullable Dataset<Row> source;
  final Expression on;

  /** In their order, and within that by group. */
  final List<When> clauses = new ArrayList<>();

  /** Whether the source or a subquery reads the table as well. */
  final boolean readsItself;

  private Statement(SparkSession spark, LogicalPlan plan, DataSourceV2Relation relation) {
    this.spark = spark;
    this.relation = relation;
    table = (StatementTarget) relation.table();
    if (plan instanceof MergeIntoTable) {
      MergeIntoTable merge = (MergeIntoTable) plan;
      if (Scala.fields(merge).contains(true)) {
        throw Catalyst.refuse(
            table.name(),
            "MERGE WITH SCHEMA EVOLUTION; use the options mergeKeys and evolveSchema");
      }
      verb = "merge";
      source = Catalyst.dataset(spark, merge.sourceTable());
      on = merge.mergeCondition();
      add(Clause.Rows.MATCHED, Scala.items(merge, "matchedActions"));
      add(Clause.Rows.NOT_MATCHED, Scala.items(merge, "notMatchedActions"));
      add(Clause.Rows.NOT_MATCHED_BY_SOURCE, Scala.items(merge, "notMatchedBySourceActions"));
    } else {
      boolean updates = plan instanceof UpdateTable;
      verb = updates ? "update" : "delete";
      source = null;
      on = Literal.FalseLiteral();
      Expression condition =
          updates
              ? Scala.orNull(((UpdateTable) plan).condition())
              : ((DeleteFromTable) plan).condition();
      clauses.add(
          new When(Clause.Rows.NOT_MATCHED_BY_SOURCE, condition, updates ? values(plan) : null));
    }
    readsItself = TableReads.count(plan, table.location()) > 1;
    check();
  }

  /** Null if the plan is no statement on one of our tables. */
  static @Nullable Statement of(SparkSession spark, LogicalPlan plan) {
    if (!(plan instanceof MergeIntoTable
        || plan instanceof UpdateTable
        || plan instanceof DeleteFromTable)) {
      return null;
    }
    DataSourceV2Relation target = ourTable(Catalyst.children(plan).get(0));
    return target == null ? null : new Statement(spark, plan, target);
  }

  /** The relation behind a statement's name for a table, if that is one of ours. */
  static @Nullable DataSourceV2Relation ourTable(LogicalPlan named) {
    if (named instanceof SubqueryAlias || named instanceof View || HiddenTargetRule.hides(named)) {
      return ourTable(Catalyst.children(named).get(0));
    }
    boolean isOurs =
        named instanceof DataSourceV2Relation
            && ((DataSourceV2Relation) named).table() instanceof StatementTarget;
    return isOurs ? (DataSourceV2Relation) named : null;
  }

  private void add(Clause.Rows rows, List<MergeAction> actions) {
    for (MergeAction action : actions) {
      clauses.add(
          new When(
              rows,
              Scala.orNull(action.condition()),
              action instanceof DeleteAction ? null : values(action)));
    }
  }

  private List<SetValue> values(Object owner) {
    return Scala.<Assignment>items(owner, "assignments").stream()
        .map(own -> new SetValue(own, this))
        .collect(Collectors.toList());
  }

  private void check() {
    String name = verb.toUpperCase(Locale.ROOT);
    if (!table.isLatest()) {
      throw Catalyst.refuse(table.name(), name + " on an earlier version");
    }
    if (!on.deterministic()
        || clauses.stream()
            .anyMatch(own -> own.condition != null && !own.condition.deterministic())) {
      throw Catalyst.refuse(table.name(), name + " with a condition that is not deterministic");
    }
    for (Expression expression : expressions()) {
      if (Catalyst.nodes(expression).stream()
          .anyMatch(
              own ->
                  own instanceof AggregateExpression
                      || own instanceof WindowExpression
                      || own instanceof Generator)) {
        throw Catalyst.refuse(
            table.name(), name + " with an aggregate, a window or a generator outside a subquery");
      }
    }
    for (When clause : clauses) {
      List<SetValue> values = clause.values();
      for (SetValue value : values) {
        if (values.stream().filter(value::overlaps).count() > 1) {
          throw Catalyst.refuse(table.name(), name + " that sets " + value.name() + " twice");
        }
      }
    }
  }

  /** ON, the conditions and the values. */
  List<Expression> expressions() {
    List<Expression> all = new ArrayList<>(List.of(on));
    for (When clause : clauses) {
      Optional.ofNullable(clause.condition).ifPresent(all::add);
      clause.values().forEach(value -> all.add(value.expression));
    }
    return all;
  }

  List<When> group(Clause.Rows rows) {
    return clauses.stream().filter(clause -> clause.rows == rows).collect(Collectors.toList());
  }

  /** The table's own name for an expression that is one of its columns, or else null. */
  @Nullable String columnOf(Expression expression) {
    return columnOf(expression, relation);
  }

  static @Nullable String columnOf(Expression expression, DataSourceV2Relation relation) {
    return Catalyst.output(relation).stream()
        .filter(
            own ->
                expression instanceof Attribute
                    && own.exprId().equals(((Attribute) expression).exprId()))
        .map(Attribute::name)
        .filter(name -> !name.equals(ReadableTable.ADDRESS))
        .findAny()
        .orElse(null);
  }

  /** Whether an expression's value follows from a source row alone. */
  boolean isOfSource(Expression expression) {
    return source != null
        && expression.deterministic()
        && expression.references().subsetOf(source.queryExecution().analyzed().outputSet())
        && !SubqueryExpression.hasSubquery(expression);
  }

  /** The engine's options, with Spark's rule for a table row that has several matches. */
  MergeSpec mergeSpec() {
    List<When> matched = group(Clause.Rows.MATCHED);
    boolean onlyDeletes =
        matched.size() == 1 && matched.get(0).condition == null && matched.get(0).deletes();
    MergeSpec spec = table.options().mergeSpec();
    spec.duplicateKeys = DuplicateKeys.ALLOW_NEW;
    spec.repeatedMatches = matched.isEmpty() || onlyDeletes ? "allow" : "refuse";
    return spec;
  }

  /**
   * The request for rows that hold the values of its clauses, and so more than the table's columns.
   */
  ClusterCall request(MergeSpec spec, StructType columns) {
    WriteOptions options = table.options().writeOptions();
    options.ignoreExtraColumns = true;
    options.evolveSchema = null;
    options.widenTypes = null;
    return ClusterCall.merge(Schemas.encode(ArrowSchemas.ofRows(columns)), options, spec, false);
  }
}
