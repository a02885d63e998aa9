package io.lancemerge.spark;

import io.lancemerge.LanceTable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.executor.Executor;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;

/**
 * The programs of {@link ThreadsTest}. Each takes a folder. The thread that loads the library is
 * one of Spark's, and ends.
 */
final class ThreadPrograms {
  /** A thread's stack and identity are free for the next one a moment after it has ended. */
  private static final long REUSE_MILLIS = 50;

  /** The property that leaves Spark's idle threads their whole minute. */
  static final String REAL_IDLE = "threads.realIdle";

  private ThreadPrograms() {}

  private static SparkSession start() {
    return SparkSession.builder()
        .master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", false)
        .config("spark.sql.shuffle.partitions", 2)
        .getOrCreate();
  }

  private static void create(String uri) {
    ArrowType type = new ArrowType.Int(64, true);
    Schema schema = new Schema(List.of(Field.nullable("id", type)));
    LanceTable.create(uri, schema).close();
  }

  private static void upsert(String uri, Dataset<Row> rows) {
    SparkLance.table(uri).mergeInsert("id").whenNotMatchedInsertAll().execute(rows);
    try (LanceTable table = LanceTable.open(uri)) {
      System.out.println("rows: " + table.countRows());
    }
  }

  /** Runs two streaming queries, one after the other. Each has a thread of its own. */
  public static final class Streams {
    private Streams() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      Path input = Files.createDirectory(Path.of(args[0], "input"));
      VoidFunction2<Dataset<Row>, Long> write =
          (batch, batchId) -> {
            if (batchId == 0) {
              create(uri);
            }
            upsert(uri, batch);
          };
      try (SparkSession spark = start()) {
        for (int round = 0; round < 2; round++) {
          Files.write(input.resolve(round + ".txt"), List.of("" + round, "" + (round + 1)));
          Dataset<Row> ids =
              spark.readStream().text(input.toString()).selectExpr("bigint(value) AS id");
          StreamingQuery query =
              StreamOptions.option(ids.writeStream(), "checkpointLocation", args[0] + "/checkpoint")
                  .foreachBatch(write)
                  .start();
          query.processAllAvailable();
          query.stop();
          Thread.sleep(REUSE_MILLIS);
        }
      }
    }
  }

  /** Lets the executor's task threads end between jobs, as they do after a minute without work. */
  public static final class IdleExecutor {
    private IdleExecutor() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      try (SparkSession spark = start()) {
        ThreadPoolExecutor tasks = taskThreads();
        if (!Boolean.getBoolean(REAL_IDLE)) {
          tasks.setKeepAliveTime(REUSE_MILLIS, TimeUnit.MILLISECONDS);
        }
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        // As on a cluster's executor, a task makes the process's first call.
        context.parallelize(List.of(uri), 1).foreach(ThreadPrograms::create);
        awaitEmpty(tasks);
        // Planning a query starts other threads, which would take the place of the one that ended.
        context.parallelize(List.of(uri, uri), 2).foreach(table -> LanceTable.open(table).close());
        upsert(uri, spark.range(0, 100, 1, 2).toDF());
      }
    }

    private static void awaitEmpty(ThreadPoolExecutor pool) throws InterruptedException {
      while (pool.getPoolSize() > 0) {
        Thread.sleep(REUSE_MILLIS);
      }
      Thread.sleep(REUSE_MILLIS);
    }

    /** Spark has no setting for how long an idle task thread lives. */
    private static ThreadPoolExecutor taskThreads() throws IllegalAccessException {
      return (ThreadPoolExecutor) field(Executor.executorSourceLocalModeOnly(), "threadPool");
    }

    /** Scala puts a prefix on the names of some private fields. */
    private static Object field(Object owner, String name) throws IllegalAccessException {
      for (var field : owner.getClass().getDeclaredFields()) {
        if (field.getName().equals(name) || field.getName().endsWith("$$" + name)) {
          field.setAccessible(true);
          return field.get(owner);
        }
      }
      throw new IllegalStateException(owner.getClass() + " has no field " + name);
    }
  }
}
