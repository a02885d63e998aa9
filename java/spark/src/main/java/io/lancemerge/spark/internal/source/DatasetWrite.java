package io.lancemerge.spark.internal.source;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.protocol.Clause;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.spark.internal.sql.StatementRule;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import io.lancemerge.spark.internal.write.TableWriter;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** A write of a Dataset as its options describe it: an insert, an upsert or a MERGE statement. */
final class DatasetWrite {
  private DatasetWrite() {}

  static void run(
      TableLocation location,
      SourceOptions options,
      Dataset<Row> rows,
      boolean overwrite,
      TableWriter.IfMissing ifMissing) {
    options.checkForWrite();
    if (overwrite && options.isMerge()) {
      throw Arguments.invalid(
          "A merge keeps the table's other rows, so it does not go with the mode overwrite");
    }
    String statement = options.statement();
    if (statement != null) {
      StatementRule.runMerge(statement, new SparkTable(location, null, options), rows);
      return;
    }
    TableWriter writer = new TableWriter(location, options.writeOptions(), null);
    MergeSpec upsert = options.mergeSpec();
    upsert.clauses =
        List.of(
            new Clause(Clause.Rows.MATCHED, Clause.Action.UPDATE_ALL, null, null),
            new Clause(Clause.Rows.NOT_MATCHED, Clause.Action.INSERT_ALL, null, null));
    TableWriter.withSparksErrors(
        () ->
            options.isMerge()
                ? writer.merge(rows, upsert, false, ifMissing)
                : writer.insert(rows, overwrite, ifMissing));
  }
}
