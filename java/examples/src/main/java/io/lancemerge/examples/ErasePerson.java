package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Removes a person's rows from a table, from its history and from its files. */
public final class ErasePerson {
  record Visit(long id, String email, String page) {}

  private ErasePerson() {}

  static long erase(LanceTable table, List<String> emails) {
    long rows =
        table.delete("email IN ($emails)").parameter("emails", emails).execute().numDeletedRows();
    table.purgeDeleted();
    table.cleanup(Duration.ZERO);
    return rows;
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (LanceTable table = LanceTable.create(Demo.tableUri(args, "visits"), Visit.class)) {
      List<Visit> visits =
          List.of(
              new Visit(1, "o'hara@example.com", "/home"),
              new Visit(2, "bo@example.com", "/cart"),
              new Visit(3, "o'hara@example.com", "/help"));
      table.insert().execute(Source.records(Visit.class, visits));
      table.createIndex("email");

      System.out.println("Erased " + erase(table, List.of("o'hara@example.com")) + " rows");
      Demo.print("Visits", table.scan());
    }
  }
}
