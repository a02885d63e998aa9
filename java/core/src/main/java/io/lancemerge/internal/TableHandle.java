package io.lancemerge.internal;

import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A table that is open in the engine. One that is never closed is freed when it is collected. */
public final class TableHandle implements AutoCloseable {
  private final long handle;
  private final String displayUri;
  private final Cleaner.Cleanable cleanable;
  private volatile boolean closed;

  private TableHandle(String uri, Map<String, Object> request) {
    long table = Call.run(request).number("table");
    handle = table;
    displayUri = redact(uri);
    cleanable = Engine.CLEANER.register(this, () -> Native.closeTable(table));
  }

  /** Opens a table with options from {@link Access}. */
  public static TableHandle open(String uri, Map<String, Object> options) {
    return new TableHandle(uri, Map.of("op", "open", "uri", uri, "options", options));
  }

  /** Creates a table with options from {@link Access}. */
  public static TableHandle create(String uri, Schema schema, Map<String, Object> options) {
    String encoded = Schemas.encode(schema);
    return new TableHandle(
        uri, Map.of("op", "create", "uri", uri, "options", options, "schema", encoded));
  }

  /** Runs an operation that has no source, and returns its result. */
  public Message call(String op, Map<String, Object> fields) {
    try {
      return Call.run(request(op, fields));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Runs an operation on a source, and returns its result. */
  public Message call(
      String op, Map<String, Object> fields, Source source, @Nullable ProgressListener listener) {
    boolean reads = !"explain".equals(fields.get("mode"));
    try {
      return Call.run(() -> request(op, fields), source, reads, listener);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Runs a job on a cluster from its driver, and returns the counts. */
  public Message drive(
      Map<String, Object> job, Cluster cluster, @Nullable ProgressListener listener) {
    Map<String, Object> fields = Map.of("job", job, "step", Map.of("name", "drive"));
    try {
      return Call.drive(request("cluster", fields), cluster, listener);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private Map<String, Object> request(String op, Map<String, Object> fields) {
    if (closed) {
      throw new IllegalStateException("The table " + displayUri + " is closed");
    }
    Map<String, Object> request = Json.object("op", op, "table", handle);
    request.putAll(fields);
    return request;
  }

  /**
   * Drops what may be a secret in a URI: user information, and parameters such as {@code ?token=1}.
   * Any other {@code ?} stays, since it tells one table from another.
   */
  public static String redact(String uri) {
    return uri.matches("(?s)[^/]*://.*")
        ? uri.replaceFirst("(?s)^([^/]*://)[^/]*(:.*)?@", "$1")
            .replaceFirst("(?s)\\?[^/?=]*=.*", "")
        : uri;
  }

  @Override
  public void close() {
    closed = true;
    cleanable.clean();
  }

  @Override
  public String toString() {
    return displayUri;
  }
}
