package io.lancemerge.stores;

import static io.lancemerge.stores.Counts.adding;
import static io.lancemerge.stores.Counts.ones;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import io.lancemerge.ChildJvm;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceCatalog;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeAbortedException;
import io.lancemerge.StorageException;
import io.lancemerge.TableOptions;
import io.lancemerge.UnsupportedTableException;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.CatalogTable;
import io.lancemerge.internal.RestCatalog;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.protocol.Request;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A catalog that misbehaves. The Python tests have a real one. */
@Tag(ChildJvm.ANY_ARROW)
@Timeout(60)
class CatalogTest {
  private static final String TOKEN = "catalog-secret";
  private static final String NOT_FOUND = "{'code': 4, 'error': 'no such table'}";

  /** Its JSON has single quotes. */
  private record Answer(int status, String body) {}

  private final MockBucket bucket = new MockBucket("gs");
  private final Queue<Answer> script = new ConcurrentLinkedQueue<>();
  private final List<String> requests = new CopyOnWriteArrayList<>();
  private volatile Headers headers;
  private volatile Supplier<Answer> afterScript = () -> described("t", bucket.issue(1000));

  private final MockServer server =
      new MockServer() {
        @Override
        void serve(HttpExchange exchange, byte[] body) throws IOException {
          requests.add(exchange.getRequestMethod() + " " + exchange.getRequestURI());
          headers = exchange.getRequestHeaders();
          Answer answer = script.isEmpty() ? afterScript.get() : script.remove();
          exchange.getResponseHeaders().set("Location", uri() + "/elsewhere");
          send(exchange, answer.status(), answer.body().replace('\'', '"'));
        }
      };

  private final LanceCatalog catalog = LanceCatalog.rest(server.uri(), Map.of("auth_token", TOKEN));

  @AfterEach
  void close() {
    server.close();
    bucket.close();
  }

  private Answer described(String name, Map<String, String> options) {
    String pairs =
        options.entrySet().stream()
            .map(pair -> "'" + pair.getKey() + "': '" + pair.getValue() + "'")
            .collect(Collectors.joining(", "));
    return new Answer(
        200, "{'location': '" + bucket.location(name) + "', 'storage_options': {" + pairs + "}}");
  }

  @Test
  void expiringKeysAreAskedForAgainHereAndOnAnExecutor() throws Exception {
    RestCatalog client = new RestCatalog(server.uri(), Map.of("auth_token", TOKEN));
    OpenOptions defaults = Access.get().openOptions(TableOptions.builder().build());
    CatalogTable found = client.locate(List.of("t"), defaults);
    OpenOptions shipped = Counts.shipped(found.options(), OpenOptions.class);
    OpenOptions again = client.locate(List.of("t"), defaults).options();
    assertThat(shipped).isEqualTo(again).hasSameHashCodeAs(again);

    try (LanceTable table = catalog.openOrCreate(Counts.SCHEMA, "t");
        TableHandle executors = TableHandle.open(found.uri(), shipped)) {
      bucket.outlastKeys();
      adding(table).execute(ones(1, 2));

      assertThat(executors.call(Request.countRows()).number("value")).isEqualTo(2);
      assertThat(headers.getFirst("Authorization")).isEqualTo("Bearer " + TOKEN);
    }
  }

  @Test
  void keysForAnotherLocationAreNotTaken() throws Exception {
    OpenOptions defaults = Access.get().openOptions(TableOptions.builder().build());
    CatalogTable found = new RestCatalog(server.uri(), Map.of()).locate(List.of("t"), defaults);
    afterScript = () -> described("moved", bucket.issue(1000));

    assertThatThrownBy(Counts.shipped(found.options(), OpenOptions.class).credentials()::get)
        .isInstanceOf(StorageException.class)
        .hasMessageContainingAll("gs://bucket/moved", "open it again");
  }

  @Test
  void catalogsOptionsWinOverTheCallersAndThoseOverProperties() {
    Map<String, String> vended = new HashMap<>(bucket.issue(3_600_000));
    vended.keySet().retainAll(List.of("google_storage_token"));
    afterScript = () -> described("t", vended);
    Map<String, String> properties =
        Map.of("storage.google_base_url", bucket.uri(), "storage.allow_http", "false");
    TableOptions own =
        TableOptions.builder()
            .storageOptions(Map.of("allow_http", "true", "google_storage_token", "refused"))
            .build();

    try (LanceTable table =
        LanceCatalog.rest(server.uri(), properties).openOrCreate(Counts.SCHEMA, own, "t")) {
      assertThat(table.version()).isEqualTo(1);
    }
  }

  @Test
  void passingFailuresAndALostDeclarationAreOvercome() {
    afterScript = () -> described("t", bucket.issue(3_600_000));
    script.add(new Answer(503, ""));
    script.add(new Answer(404, NOT_FOUND));
    script.add(new Answer(429, ""));
    script.add(new Answer(409, "{'code': 5}"));

    LanceCatalog.rest(server.uri() + "/api/", Map.of("api_key", "k", "header.X-Team", "a"))
        .openOrCreate(Counts.SCHEMA, "a b", "c/?#é")
        .close();

    String table = "POST /api/v1/table/a%20b%24c%2F%3F%23%C3%A9/";
    String describe = table + "describe?delimiter=%24";
    String declare = table + "declare?delimiter=%24";
    assertThat(requests).containsExactly(describe, describe, declare, declare, describe);
    assertThat(headers.getFirst("x-api-key") + headers.getFirst("X-Team")).isEqualTo("ka");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "404 | {'code': 1, 'error': 'no namespace'} | TableNotFound | no namespace",
        "404 | <html>Not Found</html> | Storage | not at that URI",
        "307 | {} | Storage | not at that URI",
        "401 | {'code': 16, 'error': 'bad token catalog-secret'} | Storage | bad token ***",
        "403 | {'error': {'message': 'not yours'}} | Storage | refused access (HTTP 403: not yours",
        "400 | {'code': 13, 'error': 'odd name'} | InvalidInput | odd name",
        "501 | `` | Storage | HTTP 501",
        "200 | {'storage_options': {'token': catalog-secret | Storage | no JSON object",
        "200 | `` | Storage | no JSON object",
        "200 | {} | Storage | no location",
        "200 | {'location': 7} | Storage | no valid 'location'",
        "200 | {'location': 'gs://b/t', 'managed_versioning': 'yes'} | Storage | managed_versioning",
        "200 | {'location': 'gs://b/t', 'storage_options': {'a': []}} | Storage | storage_options",
      })
  void badAnswerGetsItsError(int status, String body, String kind, String message) {
    afterScript = () -> new Answer(status, body);

    Throwable failure = catchThrowable(() -> catalog.open("t"));

    assertThat(failure.getClass().getSimpleName()).isEqualTo(kind + "Exception");
    assertThat(failure).hasMessageContainingAll(server.uri(), "[t]", message);
    assertThat(Counts.trace(failure) + catalog).doesNotContain(TOKEN);
    assertThat(requests).hasSize(1);
  }

  @Test
  void managedVersionsAreRefusedBeforeTheStoreIsTouched() {
    String body = described("t", bucket.issue(1000)).body();
    afterScript = () -> new Answer(200, "{'managed_versioning': true, " + body.substring(1));

    assertThatThrownBy(() -> catalog.openOrCreate(Counts.SCHEMA, "t"))
        .isInstanceOf(UnsupportedTableException.class)
        .hasMessageContaining("managed_versioning");
    assertThat(bucket.names()).isEmpty();
  }

  @Test
  void catalogThatIsEndlessSilentOrDownIsNamed() {
    afterScript = () -> new Answer(200, " ".repeat(17 << 20));
    assertThatThrownBy(() -> catalog.open("t")).hasMessageContaining("answered with over");

    LanceCatalog impatient = LanceCatalog.rest(server.uri(), Map.of("timeout_millis", "500"));
    Semaphore release = new Semaphore(0);
    afterScript =
        () -> {
          release.acquireUninterruptibly();
          return new Answer(500, "");
        };
    assertThatThrownBy(() -> impatient.open("t"))
        .isInstanceOf(StorageException.class)
        .hasMessageContaining("has not answered in 500 ms");
    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> catalog.open("t")).isInstanceOf(MergeAbortedException.class);
    assertThat(Thread.interrupted()).isTrue();
    release.release(2);

    server.close();
    assertThatThrownBy(() -> catalog.open("t"))
        .isInstanceOf(StorageException.class)
        .hasMessageContainingAll(server.uri(), "cannot be reached");
  }

  @Test
  void everyPageIsListedOnce() {
    RestCatalog client = new RestCatalog(server.uri(), Map.of("delimiter", "::"));
    script.add(new Answer(200, "{'tables': ['a'], 'page_token': 'x&y'}"));
    script.add(new Answer(200, "{'tables': [], 'page_token': 'z'}"));
    script.add(new Answer(200, "{'tables': ['b'], 'page_token': ''}"));
    afterScript = () -> new Answer(200, "{'tables': ['a'], 'page_token': 'same'}");

    assertThat(client.listTables(List.of())).containsExactly("a", "b");
    assertThat(requests.get(1))
        .isEqualTo("GET /v1/namespace/%3A%3A/table/list?delimiter=%3A%3A&page_token=x%26y");
    assertThatThrownBy(() -> client.listTables(List.of("n"))).hasMessageContaining("earlier page");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "a$b", "..", "\ud800"})
  void nameThatWouldMeanAnotherIsRefused(String name) {
    assertThatThrownBy(() -> catalog.open("n", name)).isInstanceOf(InvalidInputException.class);
    assertThat(requests).isEmpty();
  }

  @Test
  void badSettingsAreRefusedWithoutTheirSecrets() {
    String own = server.uri();
    for (String uri :
        List.of(own.replace("//", "//u:" + TOKEN + "@"), own + "?t=" + TOKEN, own + "/ " + TOKEN)) {
      assertRefused(uri, Map.of(), "URI");
    }
    assertRefused(own.replace("http", "ftp"), Map.of(), "URI");
    assertRefused(own, Map.of("auth_token", TOKEN + "\n"), "auth_token");
    assertRefused(own, Map.of("auth_token", TOKEN, "header.authorization", "b"), "Two of");
    assertRefused(own, Map.of("tls.cert_file", TOKEN), "trust stores");
    assertRefused(own, Map.of("timeout_millis", "0"), "timeout_millis");
    assertRefused(own, Map.of("delimiter", ""), "delimiter");
  }

  private static void assertRefused(String uri, Map<String, String> properties, String message) {
    Throwable refusal = catchThrowable(() -> LanceCatalog.rest(uri, properties));

    assertThat(refusal).isInstanceOf(InvalidInputException.class).hasMessageContaining(message);
    assertThat(Counts.trace(refusal)).doesNotContain(TOKEN);
  }
}
