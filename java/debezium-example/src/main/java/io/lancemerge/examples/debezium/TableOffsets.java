package io.lancemerge.examples.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.lancemerge.LanceTable;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.connect.runtime.WorkerConfig;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.OffsetBackingStore;
import org.apache.kafka.connect.util.Callback;

/** Gives Debezium the offset that was committed with the table's rows. It stores nothing itself. */
public final class TableOffsets implements OffsetBackingStore {
  /** The setting that has the table's URI. */
  static final String TABLE = "offset.storage.lance.table";

  private static final ObjectMapper JSON = new ObjectMapper();

  private String uri;

  /** The state to commit with an event. Half a snapshot cannot be resumed, so it has none. */
  static Map<String, String> state(SourceRecord event) {
    Map<String, ?> offset = event.sourceOffset();
    return Boolean.FALSE.equals(offset.get("snapshot_completed"))
        ? Map.of()
        : Map.of("offset", JSON.valueToTree(offset).toString());
  }

  @Override
  public void configure(WorkerConfig config) {
    uri = (String) config.originals().get(TABLE);
  }

  /** A PostgreSQL connector has one partition, and so one key. */
  @Override
  public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
    try (LanceTable table = LanceTable.open(uri)) {
      String offset = table.lastState(PostgresFeed.FEED).get("offset");
      Map<ByteBuffer, ByteBuffer> found = new HashMap<>();
      for (ByteBuffer key : keys) {
        found.put(key, offset == null ? null : ByteBuffer.wrap(offset.getBytes(UTF_8)));
      }
      return CompletableFuture.completedFuture(found);
    }
  }

  @Override
  public Future<Void> set(Map<ByteBuffer, ByteBuffer> offsets, Callback<Void> callback) {
    if (callback != null) {
      callback.onCompletion(null, null);
    }
    return CompletableFuture.completedFuture(null);
  }

  @Override
  public Set<Map<String, Object>> connectorPartitions(String connector) {
    return Set.of();
  }

  @Override
  public void start() {}

  @Override
  public void stop() {}
}
