package io.lancemerge.conformance.cases;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.constructor.SafeConstructor;
import org.yaml.snakeyaml.nodes.Tag;
import org.yaml.snakeyaml.representer.Representer;
import org.yaml.snakeyaml.resolver.Resolver;

/** Reads the files under tests/cases, whose README describes them. */
public final class CaseFiles {
  private static final int BATCH_SIZE = 2;
  private static final List<String> UPSERT =
      List.of("whenMatchedUpdateAll", "whenNotMatchedInsertAll");
  private static final String BASE_TABLE =
      "{columns: {id: int64, v: int64}, rows: [[1, 10], [2, 20]]}";

  private CaseFiles() {}

  /** The cases that are written out in full. */
  public static List<Case> merges() {
    return entries("merges").map(CaseFiles::parse).toList();
  }

  /** The cases that templates make from lists of forms, types and names. */
  public static List<Case> generated() {
    return entries("matrices").flatMap(Matrix::expand).map(CaseFiles::parse).toList();
  }

  /** The checkout's tests folder, looked for from the working directory upwards. */
  public static Path tests() {
    for (Path folder = Path.of("").toAbsolutePath(); folder != null; folder = folder.getParent()) {
      if (Files.isDirectory(folder.resolve("tests/cases"))) {
        return folder.resolve("tests");
      }
    }
    throw new IllegalStateException("the working directory is outside the checkout");
  }

  /** Parses YAML, leaving every scalar but null as text: a column's type gives it its meaning. */
  private static <T> T yaml(String text) {
    Resolver onlyNulls =
        new Resolver() {
          @Override
          protected void addImplicitResolvers() {
            addImplicitResolver(Tag.NULL, NULL, "n");
          }
        };
    LoaderOptions options = new LoaderOptions();
    options.setAllowDuplicateKeys(false);
    options.setMaxAliasesForCollections(Integer.MAX_VALUE);
    DumperOptions unused = new DumperOptions();
    return new Yaml(
            new SafeConstructor(options), new Representer(unused), unused, options, onlyNulls)
        .load(text);
  }

  private static Stream<Object> entries(String folder) {
    try (Stream<Path> files = Files.list(tests().resolve("cases").resolve(folder))) {
      return files.sorted().toList().stream().flatMap(CaseFiles::read);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Stream<Object> read(Path file) {
    try {
      return CaseFiles.<List<Object>>yaml(Files.readString(file)).stream();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Case parse(Object mapping) {
    Node node = Node.of(mapping);
    Rows table = rows(node.has("table") ? node.get("table") : yaml(BASE_TABLE), null);
    String name = node.text("name", null);
    String fixture = node.text("fixture", null);
    List<String> except = node.list("except");
    List<Node> nodes =
        node.has("steps") ? node.list("steps").stream().map(Node::of).toList() : List.of(node);
    List<Step> steps = new ArrayList<>();
    Schema schema = table.schema();
    for (Node each : nodes) {
      Step step = step(each, schema);
      steps.add(step);
      schema = step.outcome().rows() == null ? schema : step.outcome().rows().schema();
    }
    node.checkAllRead();
    return new Case(name, table, fixture, steps, except);
  }

  private static Step step(Node node, Schema schema) {
    boolean insert = node.has("insert");
    List<String> keys = node.has("on") ? node.list("on") : List.of("id");
    List<Object> calls = new ArrayList<>();
    for (Object call : node.list(insert ? "insert" : "merge")) {
      calls.addAll(call.equals("upsert") ? UPSERT : List.of(call));
    }
    Map<String, Rows> queries = new LinkedHashMap<>();
    node.map("queries").forEach((filter, found) -> queries.put(filter, rows(found, schema)));
    Step step =
        new Step(
            rows(node.get("source"), schema),
            insert ? null : keys,
            calls,
            Boolean.parseBoolean(node.text("dryRun", "false")),
            node.has("meanwhile") ? step(Node.of(node.get("meanwhile")), schema) : null,
            node.list("maintain"),
            new Step.Outcome(
                node.has("expect") ? rows(node.get("expect"), schema) : null,
                node.map("counts"),
                queries,
                node.text("error", null),
                node.list("mentions")));
    node.checkAllRead();
    return step;
  }

  private static Rows rows(Object notation, Schema inherited) {
    Node node = Node.of(notation instanceof List ? Map.of("rows", notation) : notation);
    Schema schema = node.has("columns") ? Types.schema(node.map("columns")) : inherited;
    Rows rows =
        node.has("batches")
            ? new Rows(schema, node.list("batches"))
            : Rows.of(schema, node.list("rows"), BATCH_SIZE);
    node.checkAllRead();
    return rows;
  }
}
