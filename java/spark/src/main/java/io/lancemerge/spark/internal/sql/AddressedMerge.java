package io.lancemerge.spark.internal.sql;

import io.lancemerge.SourceException;
import io.lancemerge.internal.protocol.ByAddress;
import io.lancemerge.internal.protocol.Clause;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.spark.internal.cluster.HeldDataset;
import io.lancemerge.spark.internal.cluster.SourceRows;
import io.lancemerge.spark.internal.cluster.SparkCluster;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.read.ReadableTable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A statement that Spark matches and decides. Its query gives the engine a row for each match and
 * each change: the table row's address, the number of the clause that acts, and that clause's
 * values.
 */
final class AddressedMerge implements Supplier<JsonObject> {
  private static final String ADDRESS = When.PREFIX + "address";
  private static final String CLAUSE = When.PREFIX + "clause";
  private static final String IN_SOURCE = When.PREFIX + "in_source";

  /** The number for a matched row on which no clause acts. */
  private static final int NO_CLAUSE = -1;

  private final Statement statement;
  private final JoinKeys keys;

  /** The table, with its addresses. */
  private final DataSourceV2Relation target;

  private final Column address;

  /** By what they set: the values of all clauses, each for the rows of its number. */
  private final Map<String, Column> values = new LinkedHashMap<>();

  private final StructType columns;
  private final ClusterCall request;

  /** Has Spark analyze the query, so that a mistake shows before anything runs. */
  AddressedMerge(Statement statement) {
    this.statement = statement;
    keys = new JoinKeys(statement);
    target = statement.relation.withMetadataColumns();
    address =
        Catalyst.column(
            Catalyst.output(target).stream()
                .filter(own -> own.name().equals(ReadableTable.ADDRESS))
                .findAny()
                .orElseThrow());
    MergeSpec spec = statement.mergeSpec();
    spec.clauses =
        IntStream.range(0, statement.clauses.size())
            .mapToObj(this::clause)
            .collect(Collectors.toList());
    List<Expression> expressions = statement.expressions();
    List<String> reads =
        Catalyst.output(target).stream()
            .filter(
                own ->
                    statement.columnOf(own) != null
                        && (statement.readsItself || isRead(own, expressions)))
            .map(Attribute::name)
            .collect(Collectors.toList());
    spec.byAddress =
        new ByAddress(
            ADDRESS,
            List.copyOf(keys.values.keySet()),
            reads,
            statement.readsItself,
            statement.source == null ? statement.verb : null);
    columns = changes(Catalyst.dataset(statement.spark, target), statement.source).schema();
    request = statement.request(spec, columns);
  }

  private static boolean isRead(Attribute column, List<Expression> expressions) {
    return expressions.stream().anyMatch(expression -> expression.references().contains(column));
  }

  /** A row with an address counts as matched, whichever group its clause is from. */
  private Clause clause(int number) {
    When clause = statement.clauses.get(number);
    Map<String, String> set = new LinkedHashMap<>();
    for (SetValue value : clause.neededValues()) {
      Column acts = functions.col(CLAUSE).equalTo(number);
      Column own = Catalyst.column(value.expression);
      values.compute(
          value.name(),
          (name, earlier) -> earlier == null ? functions.when(acts, own) : earlier.when(acts, own));
      set.put(
          value.name(),
          "source." + When.PREFIX + new ArrayList<>(values.keySet()).indexOf(value.name()));
    }
    return clause.toEngine(
        clause.inserts() ? Clause.Rows.NOT_MATCHED : Clause.Rows.MATCHED,
        "source." + CLAUSE + " = " + number,
        set);
  }

  private Dataset<Row> changes(Dataset<Row> table, @Nullable Dataset<Row> source) {
    Dataset<Row> decided;
    if (source == null) {
      decided =
          table.where(condition(statement.clauses.get(0))).withColumn(CLAUSE, functions.lit(0));
    } else {
      boolean inserts = !statement.group(Clause.Rows.NOT_MATCHED).isEmpty();
      String join =
          statement.group(Clause.Rows.NOT_MATCHED_BY_SOURCE).isEmpty()
              ? (inserts ? "left" : "inner")
              : (inserts ? "full" : "right");
      Column clause =
          functions
              .when(address.isNull(), firstActing(Clause.Rows.NOT_MATCHED, null))
              .when(
                  functions.col(IN_SOURCE).isNull(),
                  firstActing(Clause.Rows.NOT_MATCHED_BY_SOURCE, null))
              .otherwise(firstActing(Clause.Rows.MATCHED, NO_CLAUSE));
      decided =
          source
              .withColumn(IN_SOURCE, functions.lit(true))
              .join(table, Catalyst.column(statement.on), join)
              .withColumn(CLAUSE, clause)
              .where(functions.col(CLAUSE).isNotNull());
    }
    List<Column> selected = new ArrayList<>(List.of(address.as(ADDRESS), functions.col(CLAUSE)));
    values.values().forEach(value -> selected.add(value.as(When.PREFIX + (selected.size() - 2))));
    return decided.select(selected.toArray(new Column[0]));
  }

  private Column firstActing(Clause.Rows group, @Nullable Integer otherwise) {
    Column number = functions.lit(otherwise).cast(DataTypes.IntegerType);
    for (int own = statement.clauses.size() - 1; own >= 0; own--) {
      When clause = statement.clauses.get(own);
      number =
          clause.rows == group ? functions.when(condition(clause), own).otherwise(number) : number;
    }
    return number;
  }

  private static Column condition(When clause) {
    return clause.condition == null ? functions.lit(true) : Catalyst.column(clause.condition);
  }

  private Dataset<Row> tableAt(long version, byte @Nullable [] rows) {
    Table pinned = statement.table.at(version, rows);
    return Catalyst.dataset(
        statement.spark,
        Catalyst.copy((LogicalPlan) target, field -> field instanceof Table ? pinned : field));
  }

  @Override
  public JsonObject get() {
    try (SourceRows rows = new Changes()) {
      return SparkCluster.drive(statement.spark, statement.table.location(), request, rows, null);
    }
  }

  /** The query for each attempt. The source is held, since its keys are needed before its rows. */
  private final class Changes implements SourceRows {
    private @Nullable HeldDataset held;

    @Override
    public StructType columns() {
      return columns;
    }

    @Override
    public boolean dependOnVersion() {
      return true;
    }

    @Override
    public Dataset<Row> rowsFor(long version) {
      if (statement.source == null) {
        return changes(tableAt(version, null), null);
      }
      if (held == null || statement.readsItself) {
        close();
        List<Expression> expressions = statement.expressions();
        Column[] read =
            Catalyst.output(statement.source.queryExecution().analyzed()).stream()
                .filter(own -> isRead(own, expressions))
                .map(own -> Catalyst.column(own))
                .toArray(Column[]::new);
        held = new HeldDataset(statement.source.select(read));
      }
      return changes(tableAt(version, candidates(held.rows(), version)), held.rows());
    }

    /**
     * The table rows that have the source's keys, if the others do not matter and are worth leaving
     * out.
     */
    private byte @Nullable [] candidates(Dataset<Row> source, long version) {
      if (keys.values.isEmpty() || !statement.group(Clause.Rows.NOT_MATCHED_BY_SOURCE).isEmpty()) {
        return null;
      }
      Dataset<Row> rows = source.select(keys.columns().toArray(new Column[0]));
      MergeSpec spec = keys.matchOn(statement.mergeSpec());
      spec.clauses = List.of(new Clause(Clause.Rows.MATCHED, Clause.Action.DO_NOTHING, null, null));
      try {
        return SparkCluster.find(
            statement.table.location(), statement.request(spec, rows.schema()), rows, version);
      } catch (SourceException e) {
        // The join may not need the key that could not be computed. If it does, it fails too.
        return null;
      }
    }

    @Override
    public @Nullable Dataset<Row> relevant(long version, byte[] rows) {
      if (statement.readsItself) {
        return null;
      }
      Dataset<Row> table = tableAt(version, rows);
      Column acts =
          statement.group(Clause.Rows.NOT_MATCHED_BY_SOURCE).stream()
              .map(AddressedMerge::condition)
              .reduce(functions.lit(false), Column::or);
      Dataset<Row> actedOn = table.where(acts).select(address);
      return held == null
          ? actedOn
          : table
              .join(held.rows(), Catalyst.column(statement.on), "left_semi")
              .select(address)
              .union(actedOn);
    }

    @Override
    public boolean renew() {
      close();
      return true;
    }

    @Override
    public void close() {
      if (held != null) {
        held.close();
        held = null;
      }
    }
  }
}
