package io.lancemerge.internal.rows;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * A query's rows, for one call. PostgreSQL's driver uses a cursor only inside a transaction, so a
 * connection in auto-commit mode is out of it while the query is open.
 */
public final class JdbcRows implements RowSource {
  private static final int FIRST_FETCH_ROWS = 16;
  private static final int MOST_FETCH_ROWS = 8192;
  private static final int FETCH_BYTES = 4 << 20;

  /** In a fetch of this many rows, one in eight stands for the width of the others. */
  private static final int SAMPLED_FETCH_ROWS = 1024;

  private static final int SAMPLE_STRIDE = 8;

  private final Connection connection;
  private final String query;
  private final List<@Nullable Object> parameters;

  private @Nullable Layout layout;
  private List<String> labels = List.of();
  private int openCursors;
  private boolean ownsTransaction;

  /** Runs nothing yet. */
  public JdbcRows(Connection connection, String query, List<@Nullable Object> parameters) {
    this.connection = connection;
    this.query = query;
    this.parameters = parameters;
  }

  @Override
  public RowBatches open(Schema table) throws Exception {
    Cursor cursor = new Cursor();
    try {
      cursor.execute(table);
      List<String> now = cursor.columns.stream().map(own -> own.label).collect(Collectors.toList());
      if (layout == null) {
        labels = now;
        layout = layOut(table, cursor);
      } else if (!labels.equals(now)) {
        throw new SQLException("The query gave the columns " + labels + ", and then " + now);
      }
      return new RowBatches(layout, cursor);
    } catch (Exception | Error e) {
      cursor.failed = true;
      AutoCloseables.close(e, cursor);
      throw e;
    }
  }

  private static Layout layOut(Schema table, Cursor cursor) throws Exception {
    List<Property> properties = new ArrayList<>();
    for (JdbcColumn column : cursor.columns) {
      int index = properties.size();
      properties.add(
          new Property(
              column.label,
              RowClasses.typeOf(column.javaClass),
              column.stored,
              row -> ((Object[]) row)[index],
              null));
    }
    Layout found = Layout.of(table);
    found.declare(new RowClass(Object[].class, properties));
    if (found.needsValues()) {
      cursor.sample(found, row -> row);
    }
    found.open();
    return found;
  }

  /**
   * From a query's fifth run PostgreSQL's driver takes values in binary form, and then spells some
   * of them otherwise, so that an unchanged row would change.
   */
  private static void keepTextTransfer(PreparedStatement statement) throws SQLException {
    try {
      ClassLoader loader = statement.unwrap(PreparedStatement.class).getClass().getClassLoader();
      Class<?> own = Class.forName("org.postgresql.PGStatement", false, loader);
      if (statement.isWrapperFor(own)) {
        own.getMethod("setPrepareThreshold", int.class).invoke(statement.unwrap(own), 0);
      }
    } catch (ClassNotFoundException anotherDriver) {
      return;
    } catch (ReflectiveOperationException e) {
      throw new SQLException("Cannot set the statement's prepareThreshold", e);
    }
  }

  private final class Cursor extends RowCursor {
    private @Nullable PreparedStatement statement;
    private @Nullable ResultSet results;
    private List<JdbcColumn> columns = List.of();
    private boolean failed;
    private int fetchRows = FIRST_FETCH_ROWS;
    private int fetchedRows;
    private long fetchedBytes;

    Cursor() {
      openCursors++;
    }

    void execute(Schema table) throws SQLException {
      if (connection.getAutoCommit() && connection.getMetaData().supportsTransactions()) {
        connection.setAutoCommit(false);
        ownsTransaction = true;
      }
      statement = connection.prepareStatement(query);
      if (connection.getMetaData().getDatabaseProductName().equals("PostgreSQL")) {
        keepTextTransfer(statement);
      }
      statement.setFetchSize(fetchRows);
      for (int i = 0; i < parameters.size(); i++) {
        statement.setObject(i + 1, JdbcValues.parameter(parameters.get(i)));
      }
      results = statement.executeQuery();
      columns = JdbcColumn.all(results.getMetaData(), connection.getMetaData(), table);
    }

    @Override
    protected Object read() throws SQLException {
      failed = true;
      Object row = results.next() ? readRow() : END;
      failed = false;
      return row;
    }

    private Object[] readRow() throws SQLException {
      Object[] row = new Object[columns.size()];
      for (int i = 0; i < row.length; i++) {
        row[i] = columns.get(i).getter.get(results, i + 1);
      }
      int stride = fetchRows < SAMPLED_FETCH_ROWS ? 1 : SAMPLE_STRIDE;
      if ((fetchedRows & (stride - 1)) == 0) {
        fetchedBytes += stride * Containers.weigh(row);
      }
      if (++fetchedRows == fetchRows) {
        resizeFetch();
      }
      return row;
    }

    /** A fetch is counted in rows, so their number follows the width of the last ones. */
    private void resizeFetch() throws SQLException {
      long fitting = Math.max(1, (long) FETCH_BYTES * fetchedRows / fetchedBytes);
      fetchRows = (int) Math.min(fitting, Math.min(4L * fetchRows, MOST_FETCH_ROWS));
      fetchedRows = 0;
      fetchedBytes = 0;
      results.setFetchSize(fetchRows);
    }

    @Override
    public void close() throws Exception {
      AutoCloseables.close(results, statement, this::endTransaction);
    }

    /** Ends the transaction as auto-commit would have ended the statement. */
    private void endTransaction() throws SQLException {
      if (--openCursors > 0 || !ownsTransaction) {
        return;
      }
      ownsTransaction = false;
      try {
        if (failed) {
          connection.rollback();
        }
      } finally {
        connection.setAutoCommit(true);
      }
    }
  }
}
