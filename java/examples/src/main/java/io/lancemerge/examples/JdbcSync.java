package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.types.pojo.Schema;

/** Upserts the result of a database query, without holding it in memory or spilling it. */
public final class JdbcSync {
  private static final Schema ACCOUNTS = Demo.schema(Demo.bigint("id"), Demo.text("owner"));

  private JdbcSync() {}

  static MergeResult sync(LanceTable table, Connection connection, BufferAllocator allocator) {
    return table
        .mergeInsert("id")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsertAll()
        .execute(
            () ->
                new JdbcReader(
                    connection, "SELECT id, owner FROM accounts ORDER BY id", allocator));
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException, SQLException {
    try (BufferAllocator allocator = new RootAllocator();
        Connection connection = DriverManager.getConnection("jdbc:h2:mem:");
        Statement sql = connection.createStatement();
        LanceTable table = LanceTable.create(Demo.tableUri(args, "accounts"), ACCOUNTS)) {
      sql.execute("CREATE TABLE accounts (id INT PRIMARY KEY, owner VARCHAR(40))");
      sql.execute("INSERT INTO accounts SELECT x, 'owner ' || x FROM SYSTEM_RANGE(1, 5000)");
      System.out.println(sync(table, connection, allocator));

      sql.execute("UPDATE accounts SET owner = 'the bank' WHERE id = 2");
      System.out.println(sync(table, connection, allocator));
      Demo.print("First accounts", table.scan().filter("id <= 2"), allocator);
    }
  }
}
