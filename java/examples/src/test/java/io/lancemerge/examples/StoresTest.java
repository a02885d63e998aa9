package io.lancemerge.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import io.lancemerge.LanceCatalog;
import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import io.lancemerge.TableOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the snippets of the manual's page on stores, with tables on local disk. */
class StoresTest {
  private record Lease(String token, Instant expiry) {}

  record Order(long id) {}

  private final Schema schema = Demo.schema(Demo.bigint("id"));
  private final AtomicInteger leases = new AtomicInteger();

  @TempDir Path folder;

  private Lease newLease() {
    return new Lease("sig=" + leases.incrementAndGet(), Instant.now().plusSeconds(3600));
  }

  @Test
  void credentialsAreSupplied() {
    TableOptions options =
        TableOptions.builder()
            .storageOptions(Map.of("azure_storage_account_name", "shop"))
            .credentials(
                () -> {
                  Lease lease = newLease();
                  return Map.of(
                      "azure_storage_sas_token", lease.token(),
                      "expires_at_millis", Long.toString(lease.expiry().toEpochMilli()));
                })
            .build();

    LanceTable.create(folder.toString(), schema, options).close();

    assertThat(leases).hasValue(1);
  }

  @Test
  void tableIsFoundByName() throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext(
        "/v1/table/shop$orders/describe",
        exchange -> {
          try (exchange) {
            byte[] body = ("{\"location\": \"" + folder.toUri() + "\"}").getBytes(UTF_8);
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
          }
        });
    server.start();
    try {
      load("http://127.0.0.1:" + server.getAddress().getPort(), "token");
    } finally {
      server.stop(0);
    }

    try (LanceTable table = LanceTable.open(folder.toString())) {
      assertThat(table.scan().toList(Order.class)).containsExactly(new Order(1));
    }
  }

  private void load(String uri, String token) {
    Source orders = Source.records(Order.class, List.of(new Order(1)));
    LanceCatalog catalog = LanceCatalog.rest(uri, Map.of("auth_token", token));
    try (LanceTable table = catalog.openOrCreate(Order.class, "shop", "orders")) {
      table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(orders);
    }
  }
}
