package io.lancemerge.benchmark;

import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.apache.arrow.adapter.jdbc.ArrowVectorIterator;
import org.apache.arrow.adapter.jdbc.JdbcToArrow;
import org.apache.arrow.adapter.jdbc.JdbcToArrowConfig;
import org.apache.arrow.adapter.jdbc.JdbcToArrowConfigBuilder;
import org.apache.arrow.adapter.jdbc.JdbcToArrowUtils;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;

/** The result of a query as an {@link ArrowReader}, by way of Arrow's JDBC adapter. */
final class AdapterReader extends ArrowReader {
  private static final int BATCH_ROWS = 8192;

  private final Statement statement;
  private final Schema schema;
  private final ArrowVectorIterator batches;

  AdapterReader(Connection connection, String query, BufferAllocator allocator)
      throws SQLException, IOException {
    super(allocator);
    JdbcToArrowConfig config =
        new JdbcToArrowConfigBuilder(allocator, JdbcToArrowUtils.getUtcCalendar())
            .setTargetBatchSize(BATCH_ROWS)
            .build();
    statement = connection.createStatement();
    try {
      statement.setFetchSize(BATCH_ROWS);
      ResultSet rows = statement.executeQuery(query);
      schema = JdbcToArrowUtils.jdbcToArrowSchema(rows.getMetaData(), config);
      batches = JdbcToArrow.sqlToArrowVectorIterator(rows, config);
    } catch (SQLException | IOException | RuntimeException e) {
      AutoCloseables.close(e, statement);
      throw e;
    }
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    prepareLoadNextBatch();
    if (!batches.hasNext()) {
      return false;
    }
    try (VectorSchemaRoot batch = batches.next()) {
      loadRecordBatch(new VectorUnloader(batch).getRecordBatch());
    }
    return true;
  }

  @Override
  public long bytesRead() {
    return 0;
  }

  @Override
  protected Schema readSchema() {
    return schema;
  }

  @Override
  protected void closeReadSource() throws IOException {
    try (statement) {
      batches.close();
    } catch (SQLException e) {
      throw new IOException(e);
    }
  }
}
