package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Instant;
import java.util.Objects;
import java.util.UUID;

/** Keeps a table equal to one in PostgreSQL. Without a server, H2 stands in for it. */
public final class JdbcSync {
  record Account(UUID id, String owner, Instant opened) {}

  private JdbcSync() {}

  static MergeResult sync(LanceTable table, Connection connection) {
    return table
        .mergeInsert("id")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll()
        .whenNotMatchedBySourceDelete()
        .skipUnchanged(true)
        .maxDeletedRows(1_000)
        .onBadRow(100, row -> System.out.println("Left out " + row))
        .execute(Source.jdbc(connection, "SELECT id, owner, opened FROM accounts ORDER BY id"));
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException, SQLException {
    String url = Objects.toString(System.getenv("LANCE_MERGE_POSTGRES_URL"), "jdbc:h2:mem:");
    try (Connection connection = DriverManager.getConnection(url);
        Statement sql = connection.createStatement();
        LanceTable table =
            LanceTable.openOrCreate(Demo.tableUri(args, "accounts"), Account.class)) {
      sql.execute(
          "CREATE TEMPORARY TABLE accounts"
              + " (id UUID PRIMARY KEY, owner VARCHAR(40), opened TIMESTAMP WITH TIME ZONE)");
      for (String owner : new String[] {"Ada", "Bo", "Cy", "Di"}) {
        try (var insert =
            connection.prepareStatement("INSERT INTO accounts VALUES (?, ?, now())")) {
          insert.setObject(1, UUID.randomUUID());
          insert.setString(2, owner);
          insert.execute();
        }
      }
      System.out.println(sync(table, connection));

      sql.execute("UPDATE accounts SET owner = 'the bank' WHERE owner = 'Bo'");
      sql.execute("DELETE FROM accounts WHERE owner = 'Cy'");
      sql.execute("UPDATE accounts SET opened = '9999-01-01 00:00:00Z' WHERE owner = 'Di'");
      System.out.println(sync(table, connection));
      Demo.print("Owners", table.scan().columns("owner"));
    }
  }
}
