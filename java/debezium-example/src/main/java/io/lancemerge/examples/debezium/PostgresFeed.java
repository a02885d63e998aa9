package io.lancemerge.examples.debezium;

import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.RecordChangeEvent;
import io.debezium.engine.format.ChangeEventFormat;
import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.io.IOException;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.postgresql.Driver;

/** Follows PostgreSQL's table {@code articles} through Debezium. It may be killed at any time. */
public final class PostgresFeed {
  /** The name of the marker, the replication slot and the publication. */
  static final String FEED = "articles_feed";

  record Article(long id, String title, String body, BigDecimal price, Instant edited) {}

  private PostgresFeed() {}

  static void apply(LanceTable table, List<SourceRecord> events) {
    List<Map<String, Object>> rows = new ArrayList<>();
    for (SourceRecord event : events) {
      Struct change = (Struct) event.value();
      String op = change.getString("op");
      Struct image = change.getStruct(op.equals("d") ? "before" : "after");
      Map<String, Object> row = new HashMap<>(Map.of("op", op, "arrival", rows.size()));
      image.schema().fields().forEach(f -> row.put(f.name(), image.getWithoutDefault(f.name())));
      rows.add(row);
    }
    Map<String, String> offset = TableOffsets.state(events.get(events.size() - 1));
    table
        .merge(
            """
            MERGE INTO articles t USING events s ON t.id = s.id
            WHEN MATCHED AND s.op = 'd' THEN DELETE
            WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED AND s.op <> 'd' THEN INSERT *
            """)
        .latestBy("arrival")
        .unchangedWhen("body", "body = '__debezium_unavailable_value'")
        .idempotent(FEED, table.lastCommitted(FEED).orElse(0) + 1, offset)
        .execute(Source.maps(rows));
  }

  /** Takes the database's JDBC URL and the Lance table's URI, and runs until something fails. */
  public static void main(String[] args) throws IOException, SQLException {
    if (args.length != 2 || Driver.parseURL(args[0], null) == null) {
      throw new IllegalArgumentException("Expected a jdbc:postgresql: URL and a table's URI");
    }
    try (LanceTable table = LanceTable.openOrCreate(args[1], Article.class)) {
      if (table.lastState(FEED).isEmpty()) {
        startOver(table, args[0]);
      }
      try (var engine =
          DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
              .using(settings(args[0], args[1]))
              .notifying(
                  (events, committer) -> {
                    if (!events.isEmpty()) {
                      apply(table, events.stream().map(RecordChangeEvent::record).toList());
                    }
                    for (var event : events) {
                      committer.markProcessed(event);
                    }
                    committer.markBatchFinished();
                  })
              .build()) {
        engine.run();
      }
    }
    throw new IllegalStateException("Debezium has stopped, and has logged why");
  }

  /** Only a new slot comes with a snapshot that ends exactly where its changes begin. */
  private static void startOver(LanceTable table, String url) throws SQLException {
    try (Connection connection = DriverManager.getConnection(url);
        PreparedStatement drop =
            connection.prepareStatement(
                "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                    + " WHERE slot_name = ?")) {
      drop.setString(1, FEED);
      drop.execute();
    }
    table.delete("true").execute();
  }

  private static Properties settings(String url, String uri) {
    Properties database = Driver.parseURL(url, null);
    Properties settings = new Properties();
    settings.put("name", FEED);
    settings.put("topic.prefix", FEED);
    settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    settings.put("database.hostname", database.getProperty("PGHOST"));
    settings.put("database.port", database.getProperty("PGPORT"));
    settings.put("database.dbname", database.getProperty("PGDBNAME"));
    settings.put("database.user", database.getProperty("user", "postgres"));
    settings.put("database.password", database.getProperty("password", ""));
    settings.put("plugin.name", "pgoutput");
    settings.put("slot.name", FEED);
    settings.put("publication.name", FEED);
    settings.put("publication.autocreate.mode", "filtered");
    settings.put("table.include.list", "public.articles");
    settings.put("tombstones.on.delete", "false");
    settings.put("time.precision.mode", "isostring");
    settings.put("offset.storage", TableOffsets.class.getName());
    settings.put(TableOffsets.TABLE, uri);
    // A system property such as debezium.max.batch.size adds a setting, or replaces one.
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("debezium.")) {
        settings.put(name.substring("debezium.".length()), System.getProperty(name));
      }
    }
    return settings;
  }
}
