package io.lancemerge.conformance;

import io.lancemerge.conformance.cases.Cells;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Properties;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.duckdb.DuckDBConnection;
import org.duckdb.DuckDBResultSet;

/** An in-memory DuckDB that takes and gives Arrow data. */
public final class DuckDb implements AutoCloseable {
  private static final int BATCH_SIZE = 2048;

  private final DuckDBConnection connection;

  /** Starts an empty database. */
  public DuckDb() throws SQLException {
    Properties settings = new Properties();
    settings.setProperty("threads", "1");
    settings.setProperty("autoinstall_known_extensions", "false");
    connection = (DuckDBConnection) DriverManager.getConnection("jdbc:duckdb:", settings);
    // On tables this small, optimizing a query takes longer than running it.
    execute("PRAGMA disable_optimizer");
  }

  /** Runs statements for their effect. */
  public void execute(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  /** Runs a query for one row of numbers. */
  public long[] numbers(String sql) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet result = statement.executeQuery(sql)) {
      result.next();
      long[] numbers = new long[result.getMetaData().getColumnCount()];
      for (int i = 0; i < numbers.length; i++) {
        numbers[i] = result.getLong(i + 1);
      }
      return numbers;
    }
  }

  /** Runs a query for its rows. */
  public List<List<Object>> rows(String sql, BufferAllocator allocator) throws SQLException {
    try (Statement statement = connection.createStatement();
        DuckDBResultSet result = (DuckDBResultSet) statement.executeQuery(sql)) {
      return Cells.read((ArrowReader) result.arrowExportStream(allocator, BATCH_SIZE));
    }
  }

  /** Creates or replaces a table with the reader's rows, and closes the reader. */
  public void load(String table, ArrowReader reader, BufferAllocator allocator)
      throws SQLException {
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(allocator)) {
      Data.exportArrayStream(allocator, reader, stream);
      connection.registerArrowStream("incoming", stream);
      execute("CREATE OR REPLACE TABLE " + table + " AS FROM incoming; DROP VIEW incoming");
    }
  }

  /** Writes the reader's rows as Parquet, and closes the reader. */
  public void writeParquet(Path file, ArrowReader reader, BufferAllocator allocator)
      throws SQLException {
    load("outgoing", reader, allocator);
    try (PreparedStatement copy =
        connection.prepareStatement("COPY outgoing TO ? (FORMAT parquet)")) {
      copy.setString(1, file.toString());
      copy.execute();
    }
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
