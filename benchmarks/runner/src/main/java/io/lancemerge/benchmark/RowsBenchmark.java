package io.lancemerge.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/** Times inserts of records and of JDBC results, each beside the way through Arrow. */
public final class RowsBenchmark {
  private static final int BATCH_ROWS = 8192;
  private static final int RUNS = 5;

  record Row(long key, String v0, String v1, double v2) {
    static Row of(long key) {
      Random random = new Random(key);
      return new Row(key, letters(random), letters(random), random.nextDouble());
    }

    private static String letters(Random random) {
      byte[] letters = new byte[48];
      random.nextBytes(letters);
      for (int i = 0; i < letters.length; i++) {
        letters[i] = (byte) ('a' + Math.floorMod(letters[i], 26));
      }
      return new String(letters, UTF_8);
    }
  }

  private final BufferAllocator allocator = new RootAllocator();
  private final long rows;

  private RowsBenchmark(long rows) {
    this.rows = rows;
  }

  /** Takes {@code compare} or {@code heap}, and a number of rows. Prints rows of a table. */
  public static void main(String[] args) throws IOException, SQLException {
    RowsBenchmark benchmark = new RowsBenchmark(Long.parseLong(args[1]));
    if (args[0].equals("heap")) {
      benchmark.heap();
    } else {
      benchmark.records();
      benchmark.jdbc("PostgreSQL", System.getenv("LANCE_MERGE_POSTGRES_URL"));
      benchmark.jdbc("DuckDB", "jdbc:duckdb:");
    }
  }

  private void records() throws IOException {
    List<Row> all = LongStream.range(0, rows).mapToObj(Row::of).toList();
    compare(
        "records",
        all.get(all.size() - 1),
        table -> table.insert().execute(Source.records(Row.class, all)),
        table -> {
          List<VectorSchemaRoot> batches = fill(table.schema(), all);
          table.insert().execute(batches);
          batches.forEach(VectorSchemaRoot::close);
        });
  }

  private List<VectorSchemaRoot> fill(Schema schema, List<Row> all) {
    List<VectorSchemaRoot> batches = new ArrayList<>();
    for (int start = 0; start < all.size(); start += BATCH_ROWS) {
      int count = Math.min(BATCH_ROWS, all.size() - start);
      VectorSchemaRoot root = VectorSchemaRoot.create(schema, allocator);
      BigIntVector key = (BigIntVector) root.getVector(0);
      VarCharVector v0 = (VarCharVector) root.getVector(1);
      VarCharVector v1 = (VarCharVector) root.getVector(2);
      Float8Vector v2 = (Float8Vector) root.getVector(3);
      key.allocateNew(count);
      v0.allocateNew(48L * count, count);
      v1.allocateNew(48L * count, count);
      v2.allocateNew(count);
      for (int i = 0; i < count; i++) {
        Row row = all.get(start + i);
        key.set(i, row.key());
        v0.set(i, row.v0().getBytes(UTF_8));
        v1.set(i, row.v1().getBytes(UTF_8));
        v2.set(i, row.v2());
      }
      root.setRowCount(count);
      batches.add(root);
    }
    return batches;
  }

  private void jdbc(String database, String url) throws IOException, SQLException {
    String query = "SELECT * FROM source";
    try (Connection connection = DriverManager.getConnection(url);
        Statement sql = connection.createStatement()) {
      sql.execute(
          "CREATE TEMPORARY TABLE source AS SELECT n::BIGINT AS key, md5(n::TEXT) AS v0,"
              + " md5((-n)::TEXT) AS v1, n / 7::FLOAT8 AS v2"
              + (" FROM generate_series(0, " + (rows - 1) + ") AS series(n)"));
      var last = sql.executeQuery(query + " WHERE key = " + (rows - 1));
      last.next();
      Row expected =
          new Row(last.getLong(1), last.getString(2), last.getString(3), last.getDouble(4));
      // The adapter gets a cursor too.
      connection.setAutoCommit(false);
      compare(
          "JDBC, " + database,
          expected,
          table -> table.insert().execute(Source.jdbc(connection, query)),
          table -> table.insert().execute(() -> new AdapterReader(connection, query, allocator)));
    }
  }

  private void heap() throws IOException {
    Iterable<Row> generated = () -> LongStream.range(0, rows).mapToObj(Row::of).iterator();
    double seconds =
        time(
            Row.of(rows - 1),
            table -> table.insert().execute(Source.records(Row.class, generated)));
    long heap = Runtime.getRuntime().maxMemory() >> 20;
    System.out.printf(
        "%n%,d generated records took %.1f s in a heap of %d MiB.%n", rows, seconds, heap);
  }

  /** The two take turns, after one run each to warm up. */
  private void compare(String name, Row last, Consumer<LanceTable> ours, Consumer<LanceTable> arrow)
      throws IOException {
    double[][] seconds = new double[2][RUNS];
    for (int run = -1; run < RUNS; run++) {
      seconds[0][Math.max(run, 0)] = time(last, ours);
      seconds[1][Math.max(run, 0)] = time(last, arrow);
    }
    Arrays.stream(seconds).forEach(Arrays::sort);
    double own = seconds[0][RUNS / 2];
    double other = seconds[1][RUNS / 2];
    System.out.printf("| %s | %.2f s | %.2f s | %.2fx |%n", name, own, other, own / other);
  }

  private double time(Row last, Consumer<LanceTable> insert) throws IOException {
    Path folder = Files.createTempDirectory("lance-merge-rows");
    try (LanceTable table = LanceTable.create(folder.toString(), Row.class)) {
      long start = System.nanoTime();
      insert.accept(table);
      double seconds = (System.nanoTime() - start) / 1e9;
      List<Row> found = table.scan().filter("key = " + last.key()).toList(Row.class);
      if (table.countRows() != rows || !found.equals(List.of(last))) {
        throw new IllegalStateException("The table has other rows than its source");
      }
      return seconds;
    } finally {
      try (Stream<Path> files = Files.walk(folder)) {
        for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(file);
        }
      }
    }
  }
}
