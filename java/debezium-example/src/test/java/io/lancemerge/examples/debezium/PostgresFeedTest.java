package io.lancemerge.examples.debezium;

import static org.assertj.core.api.Assertions.assertThat;

import io.lancemerge.LanceTable;
import io.lancemerge.examples.debezium.PostgresFeed.Article;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.io.TempDir;

/** Runs under {@code scripts/with-postgres}, or {@code scripts/debezium-test} for more kills. */
@EnabledIfEnvironmentVariable(named = "LANCE_MERGE_POSTGRES_URL", matches = ".+")
class PostgresFeedTest {
  private static final String URL = System.getenv("LANCE_MERGE_POSTGRES_URL");
  private static final Duration HUNG = Duration.ofMinutes(3);

  private final long seed = Long.getLong("feed.seed", 0);
  private final Random random = new Random(seed);
  private final AtomicBoolean done = new AtomicBoolean();
  private final ExecutorService clients = Executors.newCachedThreadPool();

  @TempDir Path folder;
  private Connection connection;
  private LanceTable table;
  private Process feed;

  @BeforeEach
  void createTables() throws SQLException {
    connection = DriverManager.getConnection(URL);
    execute(
        "CREATE TABLE articles (id bigint PRIMARY KEY, title text NOT NULL, body text,"
            + " price numeric(10, 2), edited timestamptz)");
    execute(
        "INSERT INTO articles SELECT n, 'first', n || %s, 9.99 FROM generate_series(0, %d) n"
            .formatted(Editor.LARGE, Editor.ARTICLES));
    table = LanceTable.create(folder.resolve("articles.lance").toString(), Article.class);
  }

  @AfterEach
  void stop() throws Exception {
    done.set(true);
    clients.shutdown();
    if (feed != null) {
      kill();
    }
    table.close();
    execute("DROP TABLE articles");
    connection.close();
  }

  @Test
  void tableEndsEqualToTheDatabaseHoweverOftenTheFeedIsKilled() throws Exception {
    assertThat(holds("SELECT bool_and(pg_column_toast_chunk_id(body) IS NOT NULL) FROM articles"))
        .as("the bodies are stored outside their rows")
        .isTrue();
    List<Future<Void>> editors =
        List.of(
            clients.submit(new Editor(URL, random.nextLong(), done::get)),
            clients.submit(new Editor(URL, random.nextLong(), done::get)));

    start();
    await("the first rows", () -> table.countRows() > 0);
    kill();
    assertThat(table.lastState(PostgresFeed.FEED)).as("the offset in half a snapshot").isEmpty();
    long copied = table.scan().filter("id > 0").limit(1).toList(Article.class).get(0).id();
    execute("DELETE FROM articles WHERE id = " + copied);

    start();
    await("the snapshot's end", () -> !table.lastState(PostgresFeed.FEED).isEmpty());
    long afterSnapshot = table.version();
    for (int kills = Integer.getInteger("feed.kills", 2); kills > 0; kills--) {
      long wanted = table.version() + random.nextInt(6);
      await("version " + wanted, () -> table.version() >= wanted);
      Thread.sleep(random.nextInt(1000));
      kill();
      start();
    }

    done.set(true);
    for (Future<Void> editor : editors) {
      editor.get();
    }
    execute("INSERT INTO articles VALUES (-1, 'last')");
    await("the last row", () -> !table.scan().filter("id = -1").toMaps().isEmpty());

    List<Article> expected = inDatabase();
    List<Article> found = new ArrayList<>(table.scan().toList(Article.class));
    found.sort(Comparator.comparing(Article::id));
    assertThat(found.stream().map(Article::id))
        .containsExactlyElementsOf(expected.stream().map(Article::id).toList());
    for (int i = 0; i < found.size(); i++) {
      assertThat(found.get(i)).as("with seed %d", seed).isEqualTo(expected.get(i));
    }
    assertThat(table.changes(afterSnapshot, table.version()).filter("id = 0").toMaps())
        .as("what a second snapshot would have written")
        .isEmpty();
    await(
        "the server to learn the offset",
        () ->
            holds(
                "SELECT confirmed_flush_lsn - '0/0' >= %s FROM pg_replication_slots"
                    .formatted("('" + offset() + "'::json ->> 'lsn_commit')::numeric")));
  }

  private String offset() {
    return table.lastState(PostgresFeed.FEED).get("offset");
  }

  private void start() throws IOException, SQLException, InterruptedException {
    // The server takes a moment to notice that the last feed is gone.
    while (holds("SELECT bool_or(active) FROM pg_replication_slots")) {
      Thread.sleep(50);
    }
    feed =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:TieredStopAtLevel=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-Ddebezium.max.batch.size=32",
                "-Ddebezium.offset.flush.interval.ms=0",
                "-Ddebezium.status.update.interval.ms=200",
                "--class-path=" + System.getProperty("java.class.path"),
                PostgresFeed.class.getName(),
                URL,
                folder.resolve("articles.lance").toString())
            .redirectErrorStream(true)
            .redirectOutput(Redirect.appendTo(folder.resolve("feed.log").toFile()))
            .start();
  }

  private void kill() throws InterruptedException {
    feed.destroyForcibly().waitFor();
  }

  private void await(String what, Callable<Boolean> reached) throws Exception {
    Instant end = Instant.now().plus(HUNG);
    while (!reached.call()) {
      if (!feed.isAlive() || Instant.now().isAfter(end)) {
        throw new AssertionError(
            "Waited in vain for " + what + ":\n" + Files.readString(folder.resolve("feed.log")));
      }
      Thread.sleep(20);
    }
  }

  private List<Article> inDatabase() throws SQLException {
    List<Article> articles = new ArrayList<>();
    try (Statement statement = connection.createStatement();
        ResultSet row =
            statement.executeQuery(
                "SELECT id, title, body, price::numeric(38, 18), edited FROM articles ORDER BY id")) {
      while (row.next()) {
        Instant edited = row.getTimestamp(5) == null ? null : row.getTimestamp(5).toInstant();
        articles.add(
            new Article(
                row.getLong(1), row.getString(2), row.getString(3), row.getBigDecimal(4), edited));
      }
    }
    return articles;
  }

  private boolean holds(String query) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet result = statement.executeQuery(query)) {
      return result.next() && result.getBoolean(1);
    }
  }

  private void execute(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }
}
