package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Creates a local table, upserts records and maps into it, and reads it back. */
public final class QuickStart {
  record Order(long id, String customer, String status) {}

  private QuickStart() {}

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    String uri = Demo.tableUri(args, "orders");
    System.out.println("The table is " + uri);

    upsert(uri, List.of(new Order(1, "Ada", "new"), new Order(2, "Bo", "new")));
    upsert(uri, List.of(new Order(2, "Bo", "paid"), new Order(3, "Cy", "new")));

    try (LanceTable table = LanceTable.open(uri)) {
      // What a map leaves out keeps its value.
      Source shipped = Source.maps(List.of(Map.of("id", 2, "status", "shipped")));
      System.out.println(table.mergeInsert("id").whenMatchedUpdateAll().execute(shipped));

      table.scan().toList(Order.class).forEach(System.out::println);
    }
  }

  private static void upsert(String uri, List<Order> orders) {
    try (LanceTable table = LanceTable.openOrCreate(uri, Order.class)) {
      MergeResult result =
          table
              .mergeInsert("id")
              .whenMatchedUpdateAll()
              .whenNotMatchedInsertAll()
              .execute(Source.records(Order.class, orders));
      System.out.println(result);
    }
  }
}
