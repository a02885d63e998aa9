package io.lancemerge.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the snippets of the manual's page on statements. */
class StatementsTest {
  record Order(long id, String status, long total) {}

  record Change(long number, String op, long total) {}

  private LanceTable table;

  @BeforeEach
  void createOrders(@TempDir Path folder) {
    table = LanceTable.create(folder.resolve("orders.lance").toString(), Order.class);
    List<Order> orders = List.of(new Order(1, "open", 10), new Order(2, "open", 20));
    table.insert().execute(Source.records(Order.class, orders));
  }

  @AfterEach
  void close() {
    table.close();
  }

  @Test
  void aStatementMergesASourceWithOtherNames() {
    List<Change> changes =
        List.of(new Change(1, "D", 0), new Change(2, "U", 25), new Change(3, "U", 30));

    table
        .merge(
            """
            MERGE INTO orders AS t USING changes AS s ON t.id = s.number
            WHEN MATCHED AND s.op = 'D' THEN DELETE
            WHEN MATCHED THEN UPDATE SET total = s.total
            WHEN NOT MATCHED THEN INSERT (id, status, total) VALUES (s.number, $status, s.total)
            """)
        .parameter("status", "new")
        .execute(Source.records(Change.class, changes));

    assertThat(table.scan().toList(Order.class))
        .containsExactlyInAnyOrder(new Order(2, "open", 25), new Order(3, "new", 30));
  }

  @Test
  void rowsAreChangedByAPredicate() {
    List<Long> ids = List.of(1L, 7L);

    table.update(Map.of("total", "total * 2"), "status = 'open'").execute();
    table.delete("id IN ($ids)").parameter("ids", ids).maxDeletedRows(ids.size()).execute();

    assertThat(table.scan().toList(Order.class)).containsExactly(new Order(2, "open", 40));
  }
}
