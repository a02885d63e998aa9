package io.lancemerge.fuzz;

import io.lancemerge.InvalidInputException;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.OpenOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * A valid request of the native protocol with some of its values changed. Requests that hold
 * addresses are left out, since only Java can vouch for those, and every path stays inside the
 * case's folder.
 */
final class RequestCases implements Cases {
  /** The fields whose text the API chooses from a fixed set. */
  private static final Set<String> CHOICES =
      Set.of("op", "kind", "mode", "rows", "action", "duplicateKeys", "writeMode");

  private static final Set<String> PATHS = Set.of("uri", "paths", "tempDirectory");

  private static final List<Long> NUMBERS =
      List.of(
          0L, 1L, -1L, 2L, 1024L, 1L << 20, 0x7fffffffL, 1L << 32, Long.MAX_VALUE, Long.MIN_VALUE);

  private static final List<String> TEXTS =
      List.of(
          "",
          " ",
          "id",
          "ID",
          "tags",
          "doc",
          "place.item",
          "_rowid",
          "_rowaddr",
          "a\0b",
          "`",
          "\"",
          "'",
          "%zz",
          "a#b?c",
          "*",
          "日本😀",
          "x".repeat(70_000));

  @Override
  public void run(Dice dice, Path folder, BufferAllocator allocator, Consumer<String> describe) {
    Changes changes = new Changes(dice, folder.getParent());
    Map<String, Object> request = changes.apply(dice.pick(requests(dice, folder)));
    describe.accept(request.toString().replaceAll("x{100,}", "xxx..."));
    try (TableHandle table =
        TableHandle.open(
            folder.toString(), new OpenOptions(Map.of(), false, null, true, false, false))) {
      table.call(json -> request.forEach(json::put));
    } catch (IllegalStateException misuse) {
      // The protocol's answer to a request of the wrong shape, which the API never sends.
      throw changes.misshapen ? new InvalidInputException(misuse.getMessage(), misuse) : misuse;
    }
    boolean created = "create".equals(request.get("op"));
    SampleTable.assertReadable(created ? Path.of((String) request.get("uri")) : folder, allocator);
  }

  private static List<Map<String, Object>> requests(Dice dice, Path folder) {
    String uri = folder.toString();
    Map<String, Object> opening =
        object("cacheBytes", 1L << 20, "syncToDisk", false, "ownTextCompression", true);
    String schema = Schemas.encode(SampleTable.schema());
    String kind = dice.pick(List.of("lance", "lance", "lance", "lance", "parquet", "arrowFiles"));
    Map<String, Object> source = object("kind", kind, "rowCount", 50L);
    source.putAll(kind.equals("lance") ? Map.of("uri", uri) : Map.of("paths", List.of(uri)));
    Map<String, Object> options = options(folder.getParent());
    String mode = dice.pick(List.of("execute", "execute", "dryRun", "explain"));
    Map<String, Object> merge =
        object("op", "merge", "mode", mode, "merge", merge(dice), "source", source);
    merge.put("options", options);
    return List.of(
        object("op", "open", "uri", uri, "options", opening),
        object("op", "create", "uri", uri + "2", "options", opening, "schema", schema),
        object("op", "create", "uri", uri + "2", "schema", schema),
        object("op", "lastCommitted", "appId", "feed"),
        object("op", "cleanup", "olderThanMillis", 1000L),
        object("op", "insert", "overwrite", false, "source", source, "options", options),
        merge,
        merge,
        merge,
        merge);
  }

  private static Map<String, Object> options(Path folder) {
    return object(
        "conflictRetries",
        3L,
        "retryTimeoutMillis",
        1000L,
        "parallelism",
        2L,
        "memoryLimit",
        64L << 20,
        "tempDirectory",
        folder.toString(),
        "maxRowsPerFile",
        1000L,
        "evolveSchema",
        false,
        "ignoreExtraColumns",
        false,
        "idempotent",
        object("appId", "feed", "version", 1L));
  }

  private static Map<String, Object> merge(Dice dice) {
    List<Object> values = List.of(List.of("n", "target.n + 1"));
    List<Object> clauses =
        List.of(
            object("rows", "matched", "action", "delete", "condition", "source.flag"),
            object("rows", "matched", "action", "update", "values", values),
            object("rows", "notMatched", "action", "insertAll"),
            object("rows", "notMatchedBySource", "action", "delete"));
    return object(
        "keys",
        List.of("id"),
        "clauses",
        clauses,
        "duplicateKeys",
        dice.pick(List.of("FAIL", "KEEP_FIRST", "KEEP_LAST", "ALLOW_NEW")),
        "latestBy",
        dice.oneIn(2) ? List.of("seen") : null,
        "nullKeysMatch",
        false,
        "skipUnchanged",
        false,
        "scope",
        dice.oneIn(2) ? "id >= 0" : null,
        "maxDeletedRows",
        1000L,
        "writeMode",
        dice.pick(List.of("AUTO", "REWRITE_ROWS", "REWRITE_COLUMNS")));
  }

  /** A mutable map of alternating names and values, without the names whose value is null. */
  private static Map<String, Object> object(Object... namesAndValues) {
    Map<String, Object> object = new LinkedHashMap<>();
    for (int i = 0; i < namesAndValues.length; i += 2) {
      if (namesAndValues[i + 1] != null) {
        object.put((String) namesAndValues[i], namesAndValues[i + 1]);
      }
    }
    return object;
  }

  /** Copies a request, and changes about two of its values. */
  private static final class Changes {
    private final Dice dice;
    private final Path folder;
    private int odds;
    private boolean misshapen;

    Changes(Dice dice, Path folder) {
      this.dice = dice;
      this.folder = folder;
    }

    Map<String, Object> apply(Map<String, Object> request) {
      odds = Math.max(2, size(request) / 2);
      return copy(request);
    }

    private static int size(Object value) {
      Object items = value instanceof Map<?, ?> map ? List.copyOf(map.values()) : value;
      return items instanceof List<?> list ? 1 + list.stream().mapToInt(Changes::size).sum() : 1;
    }

    private Map<String, Object> copy(Map<?, ?> fields) {
      Map<String, Object> copy = new LinkedHashMap<>();
      fields.forEach((name, value) -> copy.put((String) name, visit((String) name, value)));
      return copy;
    }

    private Object visit(String name, Object value) {
      if (dice.oneIn(odds * 8)) {
        misshapen = true;
        return dice.pick(Arrays.asList(null, 1.5, -1L, true, List.of(), Map.of("unknown", 1L)));
      }
      if (value instanceof Map<?, ?> fields) {
        return copy(fields);
      }
      if (value instanceof List<?> items) {
        List<Object> copy = new ArrayList<>();
        // A pair of a column and its value has a fixed length.
        boolean resized = !name.equals("values") && dice.oneIn(odds);
        for (Object item : items) {
          copy.addAll(Collections.nCopies(resized ? dice.below(3) : 1, visit(name, item)));
        }
        return copy;
      }
      return CHOICES.contains(name) || !dice.oneIn(odds) ? value : change(name, value);
    }

    private Object change(String name, Object value) {
      if (value instanceof Boolean flag) {
        return !flag;
      }
      if (value instanceof Long) {
        return dice.pick(NUMBERS);
      }
      if (name.equals("schema") && dice.oneIn(2)) {
        Field odd = Field.nullable(dice.pick(TEXTS), dice.pick(Layouts.leaves()));
        Field struct = Layouts.field("outer", ArrowType.Struct.INSTANCE, List.of(odd));
        return Schemas.encode(new Schema(List.of(Layouts.ID, dice.oneIn(2) ? odd : struct)));
      }
      if (name.equals("schema")) {
        byte[] schema = Base64.getDecoder().decode((String) value);
        schema[dice.below(schema.length)] = dice.pick(NUMBERS).byteValue();
        return Base64.getEncoder().encodeToString(schema);
      }
      return (PATHS.contains(name) ? folder + "/" : "") + dice.pick(TEXTS);
    }
  }
}
