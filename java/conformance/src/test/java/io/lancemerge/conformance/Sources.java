package io.lancemerge.conformance;

import io.lancemerge.ReaderSupplier;
import io.lancemerge.Source;
import io.lancemerge.conformance.cases.BatchWriter;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.cases.Tables;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowFileWriter;
import org.apache.arrow.vector.ipc.ArrowReader;

/** Makes sources of every kind from the same rows. Closing it fails if any memory leaked. */
public final class Sources implements AutoCloseable {
  private static final int MAX_PARTS = 3;

  private final BufferAllocator allocator = new RootAllocator();
  private final List<AutoCloseable> borrowed = new ArrayList<>();
  private final Path folder;
  private final DuckDb parquetWriter;

  /** Keeps source files in the folder. */
  public Sources(Path folder, DuckDb parquetWriter) {
    this.folder = folder;
    this.parquetWriter = parquetWriter;
  }

  /** The allocator of all the sources. */
  public BufferAllocator allocator() {
    return allocator;
  }

  /** A source that yields the rows in order. */
  public Source of(SourceKind kind, Rows rows) throws IOException, SQLException {
    return switch (kind) {
      case LIST, SLICES -> batches(rows, kind == SourceKind.SLICES);
      case SUPPLIER -> Source.rescannable(supplier(rows));
      case ONE_SHOT -> Source.oneShot(rows.reader(allocator));
      case PARTITIONED ->
          Source.partitioned(rows.split(MAX_PARTS).stream().map(this::supplier).toList());
      case PROJECTABLE ->
          Source.projectable(rows.schema(), columns -> rows.select(columns).reader(allocator));
      case PARQUET, ARROW_FILES, LANCE -> kind.at(write(kind, rows).toString());
    };
  }

  /** Writes the rows to a new folder: as a Lance table, or as a few Parquet or Arrow files. */
  public Path write(SourceKind kind, Rows rows) throws IOException, SQLException {
    Path files = Files.createTempDirectory(folder, "source");
    if (kind == SourceKind.LANCE) {
      Tables.create(files, regroup(rows), allocator).close();
      return files;
    }
    int number = 0;
    for (Rows part : rows.split(MAX_PARTS)) {
      String name = "part-" + number++;
      if (kind == SourceKind.PARQUET) {
        parquetWriter.writeParquet(
            files.resolve(name + ".parquet"), part.reader(allocator), allocator);
      } else {
        writeArrow(files.resolve(name + ".arrow"), part);
      }
    }
    return files;
  }

  @Override
  public void close() throws Exception {
    borrowed.add(allocator);
    AutoCloseables.close(borrowed);
  }

  private ReaderSupplier supplier(Rows rows) {
    return () -> rows.reader(allocator);
  }

  private static Rows regroup(Rows rows) {
    return new Rows(rows.schema(), rows.split(MAX_PARTS).stream().map(Rows::all).toList());
  }

  private Source batches(Rows rows, boolean sliced) throws IOException {
    ArrowReader dictionaries = rows.reader(allocator);
    borrowed.add(dictionaries);
    VectorSchemaRoot whole = dictionaries.getVectorSchemaRoot();
    BatchWriter writer = new BatchWriter(dictionaries);
    if (sliced) {
      writer.fill(whole, rows.all());
    }
    List<VectorSchemaRoot> roots = new ArrayList<>();
    int start = 0;
    for (List<List<Object>> batch : rows.batches()) {
      VectorSchemaRoot root;
      if (sliced && !batch.isEmpty()) {
        root = whole.slice(start, batch.size());
      } else {
        root = VectorSchemaRoot.create(whole.getSchema(), allocator);
        writer.fill(root, batch);
      }
      start += batch.size();
      roots.add(root);
      borrowed.add(root);
    }
    return Source.batches(roots, dictionaries);
  }

  /** An Arrow file cannot replace a dictionary, so rows that have one go into a single batch. */
  private void writeArrow(Path file, Rows rows) throws IOException {
    try (ArrowReader probe = rows.reader(allocator)) {
      boolean plain = probe.getDictionaryVectors().isEmpty();
      writeBatches(file, plain ? rows : new Rows(rows.schema(), List.of(rows.all())));
    }
  }

  private void writeBatches(Path file, Rows rows) throws IOException {
    try (ArrowReader reader = rows.reader(allocator);
        FileChannel out =
            FileChannel.open(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE);
        ArrowFileWriter writer = new ArrowFileWriter(reader.getVectorSchemaRoot(), reader, out)) {
      while (reader.loadNextBatch()) {
        writer.writeBatch();
      }
    }
  }
}
