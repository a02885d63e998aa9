package io.lancemerge.spark.internal.read;

import io.lancemerge.internal.Arguments;
import io.lancemerge.spark.internal.table.SparkSchemas;
import io.lancemerge.spark.internal.table.TableLocation;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.connector.catalog.SupportsMetadataColumns;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.jspecify.annotations.Nullable;

/** A table as Spark reads it: its latest version at the time of each query, or a fixed one. */
public class ReadableTable implements SupportsRead, SupportsMetadataColumns {
  /** The hidden column with each row's place in the version that was read. */
  public static final String ADDRESS = "_rowaddr";

  private final TableLocation location;
  private final @Nullable Long version;
  private final byte @Nullable [] rows;
  private @Nullable Schema stored;

  /**
   * The table is opened when its schema is first asked for, since a write may be about to create
   * it.
   */
  protected ReadableTable(TableLocation location, @Nullable Long version) {
    this(location, version, null, null);
  }

  private ReadableTable(
      TableLocation location,
      @Nullable Long version,
      byte @Nullable [] rows,
      @Nullable Schema stored) {
    this.location = location;
    this.version = version;
    this.rows = rows;
    this.stored = stored;
  }

  /** The same columns in some rows of a version, or in all. */
  public final ReadableTable at(long other, byte @Nullable [] someRows) {
    return new ReadableTable(location, other, someRows, stored());
  }

  /** Where it is. */
  public final TableLocation location() {
    return location;
  }

  /** Whether it follows the table's latest version. */
  public final boolean isLatest() {
    return version == null;
  }

  /** Its columns in their own types. */
  public final synchronized Schema stored() {
    if (stored == null) {
      stored = location.schema(version);
    }
    return stored;
  }

  /** Whether there is such a column, which the engine compares as Spark does. */
  public final boolean comparesAlike(String column) {
    return stored().getFields().stream()
        .anyMatch(field -> field.getName().equals(column) && SparkSchemas.comparesAlike(field));
  }

  @Override
  public final String name() {
    return location.toString();
  }

  @Override
  @SuppressWarnings("deprecation")
  public final StructType schema() {
    return SparkSchemas.of(stored());
  }

  @Override
  public Set<TableCapability> capabilities() {
    return Set.of(TableCapability.BATCH_READ);
  }

  @Override
  public final MetadataColumn[] metadataColumns() {
    MetadataColumn address =
        new MetadataColumn() {
          @Override
          public String name() {
            return ADDRESS;
          }

          @Override
          public DataType dataType() {
            return DataTypes.LongType;
          }
        };
    return new MetadataColumn[] {address};
  }

  @Override
  public final ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
    // Spark 3.5 does not hand this option to a catalog.
    if (version == null && options.containsKey("versionAsOf")) {
      throw Arguments.invalid(
          "On this Spark, read an earlier version of a catalog's table with VERSION AS OF");
    }
    return new TableScanBuilder(this, version, rows);
  }
}
