package io.lancemerge.internal;

import io.lancemerge.ProgressListener;
import io.lancemerge.Source;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.ClusterStep;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.MergeMode;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A table that is open in the engine. One that is never closed is freed when it is collected. */
public final class TableHandle implements AutoCloseable {
  private final long handle;
  private final String displayUri;
  private final Cleaner.Cleanable cleanable;
  private final @Nullable CredentialEvents credentials;
  private volatile boolean closed;

  private TableHandle(String uri, Request request, OpenOptions options) {
    Supplier<Map<String, String>> supplier = options.credentials();
    credentials = supplier == null ? null : new CredentialEvents(supplier);
    long table =
        (credentials == null ? Call.run(request) : credentials.open(request)).number("table");
    handle = table;
    displayUri = redact(uri);
    cleanable = EngineSetup.CLEANER.register(this, () -> Native.closeTable(table));
  }

  /** Opens an existing table. */
  public static TableHandle open(String uri, OpenOptions options) {
    return new TableHandle(uri, Request.open(uri, options), options);
  }

  /** Creates an empty table and opens it. */
  public static TableHandle create(String uri, Schema schema, OpenOptions options) {
    return new TableHandle(uri, Request.create(uri, Schemas.encode(schema), options), options);
  }

  /** Opens a table, and creates it first if there is none. */
  public static TableHandle openOrCreate(String uri, Schema schema, OpenOptions options) {
    return new TableHandle(
        uri, Request.openOrCreate(uri, Schemas.encode(schema), options), options);
  }

  /** Runs a request that has no source on this table, and returns its result. */
  public JsonObject call(Request request) {
    return keepingOpen(() -> Call.run(forThisTable(request)));
  }

  /** Runs a request that reads a source and reports no progress, and returns its result. */
  public JsonObject call(Source source, Function<SourceSpec, Request> request) {
    return call(source, request, true, Listeners.NONE);
  }

  /** Runs an insert, and returns its counts. */
  public JsonObject insert(
      Source source, WriteOptions options, boolean overwrite, Listeners listeners) {
    return call(
        source, spec -> Request.insert(spec, forThisThread(options), overwrite), true, listeners);
  }

  /** Runs a merge, and returns its counts or its explanation. */
  public JsonObject merge(
      Source source, WriteOptions options, MergeSpec merge, MergeMode mode, Listeners listeners) {
    boolean readsRows = mode != MergeMode.EXPLAIN;
    return call(
        source,
        spec -> Request.merge(spec, forThisThread(options), merge, mode),
        readsRows,
        listeners);
  }

  /** Runs a step of a cluster's driver, and returns its result. */
  public JsonObject drive(
      ClusterCall call, ClusterStep step, Cluster cluster, @Nullable ProgressListener listener) {
    Request request = Request.cluster(call.withOptions(forThisThread(call.options())), step);
    return keepingOpen(() -> Call.drive(forThisTable(request), cluster, listener));
  }

  private JsonObject call(
      Source source,
      Function<SourceSpec, Request> request,
      boolean readsRows,
      Listeners listeners) {
    return keepingOpen(
        () -> Call.run(request.andThen(this::forThisTable), source, readsRows, listeners));
  }

  /** Keeps the garbage collector from freeing the table while a call runs. */
  private JsonObject keepingOpen(Supplier<JsonObject> call) {
    try {
      return credentials == null ? call.get() : credentials.explaining(call);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private Request forThisTable(Request request) {
    if (closed) {
      throw new IllegalStateException("The table " + displayUri + " is closed");
    }
    return request.forTable(handle);
  }

  private static WriteOptions forThisThread(WriteOptions options) {
    WriteOptions marked = options.copy();
    marked.nested = EnclosingCall.isRunning();
    return marked;
  }

  /**
   * Drops what may be a secret in a URI: user information, and parameters such as {@code ?token=1}.
   * Any other {@code ?} stays, since it tells one table from another, and so does Azure's {@code
   * container@account}.
   */
  public static String redact(String uri) {
    if (uri.matches("(?is)(az|abfss)://[\\w.-]+@[\\w.-]+(/.*)?")) {
      return uri.replaceFirst("(?s)\\?[^/?=]*=.*", "");
    }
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
