package io.lancemerge.spark.internal.source;

import io.lancemerge.spark.internal.compat.Catalyst;
import io.lancemerge.spark.internal.sql.StatementTarget;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import io.lancemerge.spark.internal.write.TableWriter;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TruncatableTable;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.SupportsTruncate;
import org.apache.spark.sql.connector.write.V1Write;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.sources.InsertableRelation;
import org.jspecify.annotations.Nullable;

/**
 * A table as Spark reads and writes it. A write is handed over as a whole Dataset, since the engine
 * chooses its jobs, and may have to run them again.
 */
public class SparkTable extends StatementTarget implements SupportsWrite, TruncatableTable {
  /** A null version is the latest. */
  public SparkTable(TableLocation location, @Nullable Long version, SourceOptions options) {
    super(location, version, options);
  }

  @Override
  public final Set<TableCapability> capabilities() {
    return Set.of(
        TableCapability.BATCH_READ, TableCapability.V1_BATCH_WRITE, TableCapability.TRUNCATE);
  }

  @Override
  public final WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    if (!isLatest()) {
      throw Catalyst.refuse(name(), "a write to an earlier version");
    }
    SourceOptions all = options().asDefaultsOf(info.options().asCaseSensitiveMap());
    return new SupportsTruncate() {
      private boolean overwrite;

      @Override
      public WriteBuilder truncate() {
        overwrite = true;
        return this;
      }

      @Override
      public Write build() {
        return new V1Write() {
          @Override
          public InsertableRelation toInsertableRelation() {
            return (rows, unused) -> write(all, rows, overwrite);
          }

          @Override
          public String toString() {
            return "lance-merge";
          }
        };
      }
    };
  }

  /** Writes rows that Spark has cast to the table's columns. */
  protected void write(SourceOptions options, Dataset<Row> rows, boolean overwrite) {
    Dataset<Row> given = options.isMerge() ? PaddedColumns.remove(rows) : rows;
    DatasetWrite.run(location(), options, given, overwrite, TableWriter.IfMissing.FAIL);
  }

  @Override
  public final boolean truncateTable() {
    write(
        options().asDefaultsOf(Map.of()),
        SparkSession.active().createDataFrame(List.<Row>of(), schema()),
        true);
    return true;
  }
}
