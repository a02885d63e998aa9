package io.lancemerge.examples.debezium;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;

/** A client of the database that commits random transactions. It never touches article 0. */
record Editor(String url, long seed, BooleanSupplier done) implements Callable<Void> {
  static final int ARTICLES = 1500;

  /** 9,600 random digits, which PostgreSQL keeps outside the row. */
  static final String LARGE =
      "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))";

  private static final String INSERT =
      "INSERT INTO articles VALUES (?, 'new', " + LARGE + ", 1, now()) ON CONFLICT DO NOTHING";
  private static final String RETITLE =
      "UPDATE articles SET title = md5(title), edited = now() WHERE id = ?";
  private static final String DELETE = "DELETE FROM articles WHERE id = ?";
  private static final String[] STATEMENTS = {
    INSERT,
    INSERT,
    RETITLE,
    RETITLE,
    DELETE,
    "UPDATE articles SET body = " + LARGE + " WHERE id = ?",
    "UPDATE articles SET body = CASE WHEN random() < 0.5 THEN 'short' END WHERE id = ?",
    "UPDATE articles SET price = price + 0.01 WHERE id - ? BETWEEN 0 AND 9"
  };
  private static final String DEADLOCK = "40P01";

  @Override
  public Void call() throws SQLException, InterruptedException {
    Random random = new Random(seed);
    try (Connection connection =
        DriverManager.getConnection(url + "&options=-cdeadlock_timeout=50")) {
      connection.setAutoCommit(false);
      while (!done.getAsBoolean()) {
        try {
          transact(connection, random);
        } catch (SQLException e) {
          if (!DEADLOCK.equals(e.getSQLState())) {
            throw e;
          }
          connection.rollback();
        }
      }
    }
    return null;
  }

  /** Pauses inside, so that the log interleaves transactions. Often one row is changed again. */
  private static void transact(Connection connection, Random random)
      throws SQLException, InterruptedException {
    int id = 1 + random.nextInt(ARTICLES);
    for (int remaining = 1 + random.nextInt(6); remaining > 0; remaining--) {
      id = random.nextBoolean() ? id : 1 + random.nextInt(ARTICLES);
      try (PreparedStatement statement =
          connection.prepareStatement(STATEMENTS[random.nextInt(STATEMENTS.length)])) {
        statement.setLong(1, id);
        statement.execute();
      }
      Thread.sleep(random.nextInt(40));
    }
    if (random.nextInt(10) == 0) {
      connection.rollback();
    } else {
      connection.commit();
    }
  }
}
