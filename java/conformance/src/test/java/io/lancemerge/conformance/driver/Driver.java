package io.lancemerge.conformance.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.lancemerge.Commit;
import io.lancemerge.LanceCatalog;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.Phase;
import io.lancemerge.ProgressListener;
import io.lancemerge.ScanBuilder;
import io.lancemerge.TableOptions;
import io.lancemerge.WriteResult;
import io.lancemerge.conformance.cases.Calls;
import io.lancemerge.conformance.property.Scenarios;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * Lets the Python tests use the Java API. Each line of standard input is a JSON request, answered
 * by a line with {@code result} or {@code error}. Tables stay open until they are closed.
 */
public final class Driver {
  /** A request. Each operation reads only some of the fields. */
  public record Request(
      String op,
      String table,
      String catalog,
      List<String> name,
      Map<String, String> storageOptions,
      boolean syncToDisk,
      boolean autoMaintenance,
      boolean ownThread,
      Map<String, String> properties,
      List<String> keys,
      String sql,
      boolean dryRun,
      List<Object> calls,
      Object call,
      FileSource source,
      Phase pauseAt,
      String file,
      List<String> templates,
      List<Long> seeds) {}

  private static final ObjectMapper JSON = new ObjectMapper();

  private final BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private final PrintStream out = new PrintStream(System.out, true, UTF_8);
  private final Map<String, LanceTable> tables = new HashMap<>();
  private final BufferAllocator allocator = new RootAllocator();

  private Driver() {}

  /** Serves requests until standard input ends. */
  public static void main(String[] args) throws IOException, InterruptedException {
    new Driver().serve();
  }

  private void serve() throws IOException, InterruptedException {
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      Request request = JSON.readValue(line, Request.class);
      FutureTask<Object> task = new FutureTask<>(() -> answer(request));
      if (request.ownThread()) {
        Thread thread = new Thread(task);
        thread.start();
        thread.join();
      } else {
        task.run();
      }
      out.println(JSON.writeValueAsString(reply(task)));
    }
  }

  private static Map<String, Object> reply(FutureTask<Object> done) throws InterruptedException {
    try {
      return Collections.singletonMap("result", done.get());
    } catch (ExecutionException e) {
      StringWriter trace = new StringWriter();
      e.getCause().printStackTrace(new PrintWriter(trace));
      return Map.of("error", e.getCause().getClass().getSimpleName(), "trace", trace.toString());
    }
  }

  private Object answer(Request request) throws Exception {
    switch (request.op()) {
      case "create" -> {
        var schema = ArrowFiles.schema(Path.of(request.file()), allocator);
        tables.put(request.table(), LanceTable.create(request.table(), schema, options(request)));
      }
      case "openByName" -> tables.put(request.table(), openByName(request));
      case "openWithCredentials" -> tables.put(request.table(), openWithCredentials(request));
      case "close" ->
          Optional.ofNullable(tables.remove(request.table())).ifPresent(LanceTable::close);
      case "setProperties" -> request.properties().forEach(Driver::setOrClear);
      case "scan" -> {
        ScanBuilder scan = (ScanBuilder) Calls.invoke(table(request), request.call());
        ArrowFiles.write(
            Calls.apply(scan, request.calls()).execute(allocator), Path.of(request.file()));
      }
      default -> {
        return query(request);
      }
    }
    return null;
  }

  private Object query(Request request) throws Exception {
    return switch (request.op()) {
      case "call" -> plain(Calls.invoke(table(request), request.call()));
      case "describe" -> table(request) + " " + options(request);
      case "insert", "merge", "dryRun", "explain" -> write(request);
      case "statement" -> statement(request);
      case "allocatedBytes" -> allocator.getAllocatedMemory();
      case "scenarios" -> scenarios(request);
      default -> throw new IllegalArgumentException("unknown operation " + request.op());
    };
  }

  private List<Object> calls(Request request) {
    List<Object> calls = new ArrayList<>(request.calls());
    if (request.pauseAt() != null) {
      calls.add(Map.of("progress", pause(request.pauseAt())));
    }
    return calls;
  }

  private Object statement(Request request) {
    Object builder = Calls.apply(Calls.invoke(table(request), request.call()), calls(request));
    return figures((WriteResult) Calls.invoke(builder, request.dryRun() ? "dryRun" : "execute"));
  }

  private Object write(Request request) throws Exception {
    List<Object> calls = calls(request);
    if (request.op().equals("insert")) {
      var insert = Calls.apply(table(request).insert(), calls);
      return figures(request.source().use(allocator, insert::execute));
    }
    MergeInsertBuilder merge =
        request.sql() != null
            ? table(request).merge(request.sql())
            : table(request).mergeInsert(request.keys().toArray(String[]::new));
    Calls.apply(merge, calls);
    return switch (request.op()) {
      case "explain" -> request.source().use(allocator, merge::explain);
      case "dryRun" -> figures(request.source().use(allocator, merge::dryRun));
      default -> figures(request.source().use(allocator, merge::execute));
    };
  }

  /** Says {@code paused} when the phase first starts, and waits for a line. */
  private ProgressListener pause(Phase phase) {
    AtomicBoolean done = new AtomicBoolean();
    return progress -> {
      if (progress.phase() == phase && !done.getAndSet(true)) {
        out.println("{\"paused\": true}");
        try {
          in.readLine();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }
    };
  }

  private LanceTable table(Request request) {
    return tables.computeIfAbsent(request.table(), uri -> LanceTable.open(uri, options(request)));
  }

  /** With a file, it creates a missing table with that file's schema. */
  private LanceTable openByName(Request request) throws IOException {
    LanceCatalog catalog = LanceCatalog.rest(request.catalog(), request.properties());
    String[] name = request.name().toArray(String[]::new);
    return request.file() == null
        ? catalog.open(name)
        : catalog.openOrCreate(ArrowFiles.schema(Path.of(request.file()), allocator), name);
  }

  /** The supplier gives what the JSON file holds at that moment. */
  private static LanceTable openWithCredentials(Request request) {
    TableOptions.Builder options = TableOptions.builder().storageOptions(request.storageOptions());
    options.credentials(
        () -> {
          try {
            return JSON.readValue(Path.of(request.file()).toFile(), new TypeReference<>() {});
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
    return LanceTable.open(request.table(), options.build());
  }

  private static void setOrClear(String property, String value) {
    if (value == null) {
      System.clearProperty(property);
    } else {
      System.setProperty(property, value);
    }
  }

  private static TableOptions options(Request request) {
    return TableOptions.builder()
        .storageOptions(request.storageOptions())
        .syncToDisk(request.syncToDisk())
        .autoMaintenance(request.autoMaintenance())
        .build();
  }

  private static Object scenarios(Request request) throws Exception {
    try (Scenarios scenarios = new Scenarios(request.templates().stream().map(Path::of).toList())) {
      for (long seed : request.seeds()) {
        scenarios.run(seed);
      }
      return scenarios.tally();
    }
  }

  private static Object plain(Object value) {
    if (value instanceof OptionalLong optional) {
      return optional.isPresent() ? optional.getAsLong() : null;
    }
    if (value instanceof Commit commit) {
      return Map.of(
          "version", commit.version(),
          "timestamp", commit.timestamp().toString(),
          "operation", commit.operation(),
          "properties", commit.properties());
    }
    return value instanceof List<?> list ? list.stream().map(Driver::plain).toList() : value;
  }

  private static Map<String, Object> figures(WriteResult result) {
    Map<String, Object> figures = new HashMap<>();
    for (Method method : result.getClass().getMethods()) {
      if (method.getName().matches("version|num.*|bytes.*|alreadyApplied")) {
        figures.put(method.getName(), Calls.invoke(result, method.getName()));
      }
    }
    return figures;
  }
}
