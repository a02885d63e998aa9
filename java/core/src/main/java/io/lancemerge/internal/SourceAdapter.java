package io.lancemerge.internal;

import io.lancemerge.ProjectedReaderSupplier;
import io.lancemerge.ReaderSupplier;
import io.lancemerge.internal.protocol.ExportedBatch;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.rows.IterableRows;
import io.lancemerge.internal.rows.RowSource;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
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
public class SourceAdapter {
  private static final Logger LOG = LoggerFactory.getLogger(SourceAdapter.class);

  private final String kind;
  private final Function<Exports, SourceSpec> describe;

  private SourceAdapter(String kind, Function<Exports, SourceSpec> describe) {
    this.kind = kind;
    this.describe = describe;
  }

  /** Files or a table that the engine reads by itself. */
  public static SourceAdapter stored(String kind, SourceSpec spec) {
    return new SourceAdapter(kind, exports -> spec);
  }

  /** Batches that the engine borrows for the length of a call. */
  public static SourceAdapter batches(
      List<VectorSchemaRoot> roots, DictionaryProvider dictionaries) {
    return new SourceAdapter(
        "batches",
        exports -> {
          List<ExportedBatch> batches = new ArrayList<>();
          roots.forEach(root -> batches.add(exports.batch(root, dictionaries)));
          return SourceSpec.batches(batches);
        });
  }

  /** A supplier for each partition. */
  public static SourceAdapter suppliers(List<ReaderSupplier> suppliers) {
    return new SourceAdapter("rescannable", exports -> SourceSpec.rescannable(suppliers.size())) {
      @Override
      boolean isParallel() {
        return suppliers.size() > 1;
      }

      @Override
      BatchReader open(JsonObject event) throws Exception {
        return BatchReader.of(suppliers.get((int) event.number("partition")).get());
      }
    };
  }

  /** A supplier that is told which columns are wanted. */
  public static SourceAdapter projectable(Schema schema, ProjectedReaderSupplier supplier) {
    List<String> all = schema.getFields().stream().map(Field::getName).collect(Collectors.toList());
    return new SourceAdapter(
        "projectable", exports -> SourceSpec.projectable(Schemas.encode(schema))) {
      @Override
      BatchReader open(JsonObject event) throws Exception {
        List<String> columns = event.optionalTexts("columns");
        return BatchReader.of(supplier.get(List.copyOf(columns == null ? all : columns)));
      }
    };
  }

  /** Records, beans or maps. */
  public static SourceAdapter iterable(String kind, IterableRows rows) {
    return new Rows(kind, SourceSpec.rows(true), rows::forCall) {
      @Override
      @Nullable Long rowCount() {
        return rows.count();
      }
    };
  }

  /** A query, which may give its rows in another order each time. */
  public static SourceAdapter jdbc(Supplier<RowSource> query) {
    return new Rows("jdbc", SourceSpec.rows(false), query);
  }

  /** A reader that one call may use up. */
  public static SourceAdapter oneShot(ArrowReader reader) {
    return new OneShot(reader);
  }

  /** The name of this kind of source, for messages. */
  public final String kind() {
    return kind;
  }

  /**
   * Describes the source for a request. Batches in memory stay exported until {@code exports}
   * closes.
   */
  final SourceSpec describe(Exports exports) {
    return describe.apply(exports);
  }

  /** Whether readers get threads of their own. */
  boolean isParallel() {
    return false;
  }

  /** The rows that the source has just now, if it knows. */
  @Nullable Long rowCount() {
    return null;
  }

  /** Whether this library makes the batches, so that a refusal while it does is its own. */
  boolean makesBatches() {
    return false;
  }

  /** What opens the readers of one call. */
  SourceAdapter forCall() {
    return this;
  }

  /** Opens the reader that an {@code open} event asks for. */
  BatchReader open(JsonObject event) throws Exception {
    throw new IllegalStateException("A source of kind " + kind + " has no readers");
  }

  /** Closes a reader that {@link #open} gave. */
  void close(BatchReader reader) {
    closeQuietly(reader);
  }

  /** Called before a call; {@code readsRows} is false if the call wants only the schema. */
  void begin(boolean readsRows) {}

  /** Called after a call that {@link #begin} let start, however it ended. */
  void end(boolean readsRows) {}

  /** The call may have committed by now, so a failure to close must not look like its outcome. */
  private static void closeQuietly(AutoCloseable reader) {
    try {
      reader.close();
    } catch (Throwable e) {
      LOG.warn("A source's reader failed to close", e);
    }
  }

  private static class Rows extends SourceAdapter {
    private final Supplier<RowSource> sources;

    Rows(String kind, SourceSpec spec, Supplier<RowSource> sources) {
      super(kind, exports -> spec);
      this.sources = sources;
    }

    @Override
    SourceAdapter forCall() {
      RowSource rows = sources.get();
      return new SourceAdapter(kind(), this::describe) {
        @Override
        boolean makesBatches() {
          return true;
        }

        @Override
        BatchReader open(JsonObject event) throws Exception {
          return BatchReader.of(rows.open(Schemas.decode(event.text("table"))));
        }
      };
    }
  }

  private static final class OneShot extends SourceAdapter {
    private final ArrowReader reader;
    private final AtomicBoolean used = new AtomicBoolean();

    OneShot(ArrowReader reader) {
      super("oneShot", exports -> SourceSpec.oneShot());
      this.reader = reader;
    }

    @Override
    void begin(boolean readsRows) {
      if (readsRows ? used.getAndSet(true) : used.get()) {
        throw Arguments.invalid(
            "An earlier call has used up this one-shot source. Pass a new reader, or a supplier");
      }
    }

    @Override
    BatchReader open(JsonObject event) {
      return BatchReader.of(reader);
    }

    @Override
    void close(BatchReader opened) {
      // end() closes it, because a call can fail before the engine has asked for it.
    }

    @Override
    void end(boolean readsRows) {
      if (readsRows) {
        closeQuietly(reader);
      }
    }
  }
}
