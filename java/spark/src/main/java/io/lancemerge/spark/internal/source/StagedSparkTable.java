package io.lancemerge.spark.internal.source;

import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.connector.catalog.StagedTable;

/** The table of a CREATE TABLE AS, which goes again if that fails, or of a REPLACE TABLE. */
final class StagedSparkTable extends SparkTable implements StagedTable {
  private final boolean isNew;
  private boolean isWritten;

  StagedSparkTable(TableLocation location, SourceOptions options, boolean isNew) {
    super(location, null, options);
    this.isNew = isNew;
  }

  @Override
  protected void write(SourceOptions options, Dataset<Row> rows, boolean overwrite) {
    super.write(options, rows, !isNew);
    isWritten = true;
  }

  @Override
  public void commitStagedChanges() {
    if (!isNew && !isWritten) {
      truncateTable();
    }
  }

  @Override
  public void abortStagedChanges() {
    if (isNew) {
      location().removeIfNew();
    }
  }
}
