package io.lancemerge.spark;

import io.lancemerge.LanceTable;
import io.lancemerge.conformance.cases.Folders;
import io.lancemerge.conformance.cases.Tables;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.io.TempDir;

/** One Spark for all tests, with two cores and three attempts at a task, and a table for each. */
public abstract class SparkFixture {
  protected static final SparkSession SPARK =
      SparkSession.builder()
          .master("local[2,3]")
          .config("spark.driver.host", "127.0.0.1")
          .config("spark.driver.bindAddress", "127.0.0.1")
          .config("spark.ui.enabled", false)
          .config("spark.sql.shuffle.partitions", 4)
          .config("spark.sql.datetime.java8API.enabled", true)
          .getOrCreate();

  @TempDir protected Path folder;

  static JavaSparkContext context() {
    return JavaSparkContext.fromSparkContext(SPARK.sparkContext());
  }

  /** The ids from {@code start} to before {@code end}, with a SQL expression as their column v. */
  static Dataset<Row> range(long start, long end, int partitions, String value) {
    return SPARK.range(start, end, 1, partitions).selectExpr("id", "bigint(" + value + ") AS v");
  }

  protected String uri() {
    return folder.resolve("table.lance").toString();
  }

  SparkLance table() {
    return SparkLance.table(uri(), Tables.NO_SYNC);
  }

  SparkMergeBuilder upsert() {
    return table().mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  }

  protected List<List<Object>> rows() {
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.open(uri())) {
      return Tables.read(table, allocator);
    }
  }

  /** The second column by the first. A repeated key throws. */
  protected Map<Object, Object> values() {
    return rows().stream().collect(Collectors.toMap(row -> row.get(0), row -> row.get(1)));
  }

  List<Path> files() throws IOException {
    return Folders.files(Path.of(uri()));
  }
}
