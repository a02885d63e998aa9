package io.lancemerge.internal;

import io.lancemerge.ProjectedReaderSupplier;
import io.lancemerge.ReaderSupplier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One kind of source: how it is described to the engine, and who opens and closes its readers. */
public class Input {
  private static final Logger LOG = LoggerFactory.getLogger(Input.class);

  private final String kind;
  private final Function<Exports, Map<String, Object>> fields;

  private Input(String kind, Function<Exports, Map<String, Object>> fields) {
    this.kind = kind;
    this.fields = fields;
  }

  /** Files or a table that the engine reads by itself. */
  public static Input stored(String kind, String field, Object location) {
    return new Input(kind, exports -> Map.of(field, location));
  }

  /** Batches that the engine borrows for the length of a call. */
  public static Input batches(List<VectorSchemaRoot> roots, DictionaryProvider dictionaries) {
    return new Input(
        "batches",
        exports -> {
          List<Object> batches = new ArrayList<>();
          roots.forEach(root -> batches.add(exports.batch(root, dictionaries)));
          return Map.of("batches", batches);
        });
  }

  /** A supplier for each partition. */
  public static Input suppliers(List<ReaderSupplier> suppliers) {
    return new Input("rescannable", exports -> Map.of("partitions", suppliers.size())) {
      @Override
      boolean isParallel() {
        return suppliers.size() > 1;
      }

      @Override
      ArrowReader open(int partition, @Nullable List<String> columns) throws Exception {
        return suppliers.get(partition).get();
      }
    };
  }

  /** A supplier that is told which columns are wanted. */
  public static Input projectable(Schema schema, ProjectedReaderSupplier supplier) {
    List<String> all = schema.getFields().stream().map(Field::getName).collect(Collectors.toList());
    return new Input("projectable", exports -> Map.of("schema", Schemas.encode(schema))) {
      @Override
      ArrowReader open(int partition, @Nullable List<String> columns) throws Exception {
        return supplier.get(List.copyOf(columns == null ? all : columns));
      }
    };
  }

  /** A reader that one call may use up. */
  public static Input oneShot(ArrowReader reader) {
    return new OneShot(reader);
  }

  /** The protocol's name for this kind of source. */
  public final String kind() {
    return kind;
  }

  final Map<String, Object> describe(Exports exports) {
    Map<String, Object> description = Json.object("kind", kind);
    description.putAll(fields.apply(exports));
    return description;
  }

  /** Whether readers get threads of their own. */
  boolean isParallel() {
    return false;
  }

  /** Opens a reader of these columns, or of all for null. */
  ArrowReader open(int partition, @Nullable List<String> columns) throws Exception {
    throw new IllegalStateException("A source of kind " + kind + " has no readers");
  }

  /** Takes back a reader that {@link #open} gave. */
  void close(ArrowReader reader) {
    closeQuietly(reader);
  }

  /** Called before a call; {@code reads} is false if the call wants only the schema. */
  void begin(boolean reads) {}

  /** Called after a call that {@link #begin} let start, however it ended. */
  void end(boolean reads) {}

  /** The call may have committed by now, so a failure to close must not look like its outcome. */
  private static void closeQuietly(ArrowReader reader) {
    try {
      reader.close();
    } catch (Throwable e) {
      LOG.warn("A source's reader failed to close", e);
    }
  }

  private static final class OneShot extends Input {
    private final ArrowReader reader;
    private final AtomicBoolean used = new AtomicBoolean();

    OneShot(ArrowReader reader) {
      super("oneShot", exports -> Map.of());
      this.reader = reader;
    }

    @Override
    void begin(boolean reads) {
      if (reads ? used.getAndSet(true) : used.get()) {
        throw Arguments.invalid(
            "An earlier call has used up this one-shot source. Pass a new reader, or a supplier");
      }
    }

    @Override
    ArrowReader open(int partition, @Nullable List<String> columns) {
      return reader;
    }

    @Override
    void close(ArrowReader opened) {
      // end() closes it, because a call can fail before the engine has asked for it.
    }

    @Override
    void end(boolean reads) {
      if (reads) {
        closeQuietly(reader);
      }
    }
  }
}
