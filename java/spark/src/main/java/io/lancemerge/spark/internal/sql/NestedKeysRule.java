package io.lancemerge.spark.internal.sql;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.compat.Scala;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.plans.logical.Assignment;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.MergeIntoTable;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.MetadataBuilder;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Hides the fields of structs that a MERGE sets behind attributes. Delta's extension looks at every
 * MERGE, whatever its table, and fails on such a key once Spark has resolved it.
 */
public final class NestedKeysRule extends Rule<LogicalPlan> {
  /** In such an attribute's metadata: the column, and then the names of the fields. */
  private static final String PATH = "lance-merge.path";

  private final SparkSession spark;

  /** For the analyzer of one session. It must run before Delta's rule. */
  public NestedKeysRule(SparkSession spark) {
    this.spark = spark;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    if (!(plan instanceof MergeIntoTable)) {
      return plan;
    }
    LogicalPlan named = ((MergeIntoTable) plan).targetTable();
    LogicalPlan target =
        isInOurCatalog(named) ? spark.sessionState().analyzer().execute(named) : named;
    DataSourceV2Relation table = target.resolved() ? Statement.ourTable(target) : null;
    if (table == null) {
      return plan;
    }
    return Catalyst.replaceExpressions(
        target == named ? plan : Catalyst.copy(plan, field -> field == named ? target : field),
        node -> node instanceof Assignment ? hidden((Assignment) node, target, table) : node);
  }

  private boolean isInOurCatalog(LogicalPlan named) {
    LogicalPlan relation = named instanceof SubqueryAlias ? ((SubqueryAlias) named).child() : named;
    if (!(relation instanceof UnresolvedRelation)) {
      return false;
    }
    String catalog = Scala.<String>items(relation, "multipartIdentifier").get(0);
    return spark
        .conf()
        .get("spark.sql.catalog." + catalog, "")
        .strip()
        .equals("io.lancemerge.spark.LanceMergeCatalog");
  }

  private Expression hidden(Assignment assignment, LogicalPlan target, DataSourceV2Relation table) {
    Expression key = assignment.key();
    if (key instanceof UnresolvedAttribute) {
      key =
          Scala.orNull(
              Scala.<Option<Expression>>call(
                  target,
                  "resolve",
                  Scala.<Object>call(key, "nameParts"),
                  spark.sessionState().conf().resolver()));
    }
    List<String> path =
        key == null || key instanceof Attribute || !key.resolved() ? null : pathOf(key, table);
    if (path == null) {
      return assignment;
    }
    Metadata metadata =
        new MetadataBuilder().putStringArray(PATH, path.toArray(new String[0])).build();
    Attribute field =
        Catalyst.attributes(
                new StructType().add(String.join(".", path), key.dataType(), true, metadata))
            .get(0);
    return new Assignment(field, assignment.value());
  }

  /**
   * The column that a resolved key sets, and then the names of its fields. Null if it is anything
   * else.
   */
  static @Nullable List<String> pathOf(Expression key, DataSourceV2Relation table) {
    if (key instanceof Alias) {
      return pathOf(((Alias) key).child(), table);
    } else if (key instanceof Attribute && ((Attribute) key).metadata().contains(PATH)) {
      return List.of(((Attribute) key).metadata().getStringArray(PATH));
    } else if (!(key instanceof GetStructField)) {
      String column = Statement.columnOf(key, table);
      return column == null ? null : List.of(column);
    }
    GetStructField field = (GetStructField) key;
    List<String> owner = pathOf(field.child(), table);
    String name = field.childSchema().fields()[field.ordinal()].name();
    return owner == null
        ? null
        : Stream.concat(owner.stream(), Stream.of(name)).collect(Collectors.toList());
  }
}
