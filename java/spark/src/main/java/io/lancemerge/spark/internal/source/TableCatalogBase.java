package io.lancemerge.spark.internal.source;

import io.lancemerge.TableNotFoundException;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.table.ArrowSchemas;
import io.lancemerge.spark.internal.table.SparkSchemas;
import io.lancemerge.spark.internal.table.SpecialTypes;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.OptionValue;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.StagingTableCatalog;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What Spark asks of a catalog. It stores nothing of its own. */
@SuppressWarnings("deprecation")
public abstract class TableCatalogBase implements StagingTableCatalog {
  /**
   * The properties that Spark gives every new table. Those of options come again without the
   * prefix.
   */
  private static final Pattern SPARKS_OWN =
      Pattern.compile("provider|owner|table_type|option\\..*");

  private static final String EXTENSIONS = "io.lancemerge.spark.LanceMergeExtensions";
  private static final Logger LOG = LoggerFactory.getLogger(TableCatalogBase.class);

  private TableNames names = new TableNames("", Map.of());

  @Override
  public final void initialize(String catalog, CaseInsensitiveStringMap settings) {
    Map<String, String> given = settings.asCaseSensitiveMap();
    Redaction.hideInPlans(given.keySet());
    Redaction.warnOfShownSettings(catalog, given.keySet());
    names = new TableNames(catalog, given);
    if (!SparkSession.active().conf().get("spark.sql.extensions", "").contains(EXTENSIONS)) {
      LOG.warn(
          "MERGE, UPDATE and DELETE in the catalog {} need {} in spark.sql.extensions",
          catalog,
          EXTENSIONS);
    }
  }

  @Override
  public final String name() {
    return names.catalog();
  }

  private Table load(
      Identifier name, java.util.function.Function<TableLocation, @Nullable Long> version)
      throws NoSuchTableException {
    try {
      TableLocation location = names.find(name);
      SparkTable table = new SparkTable(location, version.apply(location), names.options);
      table.stored();
      return table;
    } catch (TableNotFoundException absent) {
      throw new NoSuchTableException(name);
    }
  }

  @Override
  public final Table loadTable(Identifier table) throws NoSuchTableException {
    return load(table, location -> null);
  }

  @Override
  public final Table loadTable(Identifier table, String version) throws NoSuchTableException {
    return load(table, location -> new OptionValue("VERSION AS OF", version).version());
  }

  @Override
  public final Table loadTable(Identifier table, long epochMicros) throws NoSuchTableException {
    return load(table, location -> location.versionAt(epochMicros));
  }

  @Override
  public final Table createTable(
      Identifier table, StructType columns, Transform[] partitions, Map<String, String> properties)
      throws TableAlreadyExistsException {
    return stageCreate(table, columns, partitions, properties);
  }

  @Override
  public final StagedTable stageCreate(
      Identifier table, StructType columns, Transform[] partitions, Map<String, String> properties)
      throws TableAlreadyExistsException {
    TableLocation location = toCreate(table, columns, partitions, properties);
    if (!location.create(ArrowSchemas.toCreate(columns))) {
      throw new TableAlreadyExistsException(table);
    }
    return new StagedSparkTable(location, names.options, true);
  }

  @Override
  public final StagedTable stageReplace(
      Identifier table, StructType columns, Transform[] partitions, Map<String, String> properties)
      throws NoSuchTableException {
    loadTable(table);
    return stageCreateOrReplace(table, columns, partitions, properties);
  }

  @Override
  public final StagedTable stageCreateOrReplace(
      Identifier table,
      StructType columns,
      Transform[] partitions,
      Map<String, String> properties) {
    TableLocation location = toCreate(table, columns, partitions, properties);
    Schema wanted = ArrowSchemas.toCreate(columns);
    StagedSparkTable staged =
        new StagedSparkTable(location, names.options, location.create(wanted));
    if (!staged
        .schema()
        .catalogString()
        .equalsIgnoreCase(SparkSchemas.of(wanted).catalogString())) {
      throw Catalyst.refuse(location, "REPLACE TABLE with other columns");
    }
    return staged;
  }

  private TableLocation toCreate(
      Identifier table,
      StructType columns,
      Transform[] partitions,
      Map<String, String> properties) {
    String shown = TableHandle.redact(table.name());
    if (partitions.length > 0) {
      throw Catalyst.refuse(shown, "PARTITIONED BY or CLUSTER BY");
    } else if (SpecialTypes.isCollated(columns)) {
      throw Catalyst.refuse(shown, "columns with a collation");
    }
    Map<String, String> own = new LinkedHashMap<>(properties);
    own.keySet().removeIf(property -> SPARKS_OWN.matcher(property).matches());
    return names.reserve(table, names.options.and(own).tableOptions());
  }

  @Override
  public final Identifier[] listTables(String[] namespace) {
    return names.list(namespace);
  }

  @Override
  public final Table alterTable(Identifier table, TableChange... changes) {
    throw Catalyst.refuse(TableHandle.redact(table.name()), "ALTER TABLE");
  }

  @Override
  public final boolean dropTable(Identifier table) {
    throw Catalyst.refuse(TableHandle.redact(table.name()), "DROP TABLE");
  }

  @Override
  public final void renameTable(Identifier table, Identifier to) {
    throw Catalyst.refuse(TableHandle.redact(table.name()), "RENAME");
  }
}
