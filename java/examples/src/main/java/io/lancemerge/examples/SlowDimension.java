package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import java.io.IOException;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A slowly changing dimension of type 2: each address that a customer has had is a row. */
public final class SlowDimension {
  record Period(long id, String address, LocalDate since, LocalDate until) {}

  record Step(long id, String address, boolean closes) {}

  private SlowDimension() {}

  static MergeResult apply(LanceTable table, Map<Long, String> addresses, LocalDate day) {
    List<Step> steps = new ArrayList<>();
    addresses.forEach(
        (id, address) -> {
          steps.add(new Step(id, address, true));
          steps.add(new Step(id, address, false));
        });
    return table
        .merge(
            """
            MERGE INTO customers t USING steps s
            ON t.id = s.id AND t.until IS NULL
              AND (s.closes OR t.address IS NOT DISTINCT FROM s.address)
            WHEN MATCHED AND t.address IS DISTINCT FROM s.address THEN UPDATE SET until = $day
            WHEN NOT MATCHED AND NOT s.closes THEN
              INSERT (id, address, since) VALUES (s.id, s.address, $day)
            """)
        .parameter("day", day)
        .execute(Source.records(Step.class, steps));
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (LanceTable table = LanceTable.create(Demo.tableUri(args, "customers"), Period.class)) {
      System.out.println(apply(table, Map.of(1L, "Oslo", 2L, "Lima"), LocalDate.of(2025, 1, 1)));
      Map<Long, String> later = Map.of(1L, "Rome", 2L, "Lima", 3L, "Pune");
      System.out.println(apply(table, later, LocalDate.of(2025, 6, 1)));
      Demo.print("Periods", table.scan());
    }
  }
}
