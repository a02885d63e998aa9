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
import org.apache.spark.sql.DataFrameWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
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
          .config("spark.sql.session.timeZone", "UTC")
          .config("spark.sql.ansi.enabled", true)
          .config("spark.sql.extensions", LanceMergeExtensions.class.getName())
          .config("spark.sql.catalog.lance", LanceMergeCatalog.class.getName())
          .config("spark.sql.catalog.lance.syncToDisk", false)
          .getOrCreate();

  static final boolean IS_SPARK_3 = SPARK.version().startsWith("3.");
  private static final String DRIVER_BYTES = "spark.lancemerge.driverBytes";
  private static final String TASK_BYTES = "spark.sql.adaptive.advisoryPartitionSizeInBytes";

  @TempDir protected Path folder;

  /** Until the test ends, the driver gets at most so many bytes, and a task about so many. */
  static void sizes(long driverBytes, long taskBytes) {
    SPARK.conf().set(DRIVER_BYTES, driverBytes);
    SPARK.conf().set(TASK_BYTES, taskBytes);
  }

  /** Has even a few rows go through the executors, in several partitions. */
  static void spreadOut(boolean spread) {
    if (spread) {
      sizes(0, 2000);
    }
  }

  @AfterEach
  void usualSizes() {
    SPARK.conf().unset(DRIVER_BYTES);
    SPARK.conf().unset(TASK_BYTES);
  }

  /** Runs a statement in which {@code $t} stands for the table, and returns its rows as text. */
  List<String> sql(String statement) {
    return text(SPARK.sql(statement.replace("$t", "lance.`" + uri() + "`")));
  }

  static List<String> text(Dataset<Row> rows) {
    return rows.collectAsList().stream().map(row -> row.mkString(" ")).toList();
  }

  Dataset<Row> read() {
    return SPARK.read().format("lance-merge").load(uri());
  }

  DataFrameWriter<Row> writer(Dataset<Row> rows) {
    return rows.write().format("lance-merge").option("syncToDisk", false);
  }

  /** The live rows of each fragment, in their order. */
  List<Long> fragmentRows() {
    Dataset<Row> counts =
        read().selectExpr("_rowaddr DIV 4294967296 AS fragment").groupBy("fragment").count();
    return counts.orderBy("fragment").collectAsList().stream().map(row -> row.getLong(1)).toList();
  }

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
