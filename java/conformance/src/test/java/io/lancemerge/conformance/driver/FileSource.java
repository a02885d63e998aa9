package io.lancemerge.conformance.driver;

import io.lancemerge.LanceTable;
import io.lancemerge.ReaderSupplier;
import io.lancemerge.Source;
import io.lancemerge.conformance.SourceKind;
import io.lancemerge.conformance.cases.Calls;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;

/**
 * A source on disk, and calls to make on it. For the kinds that pass through Java, the paths are
 * Arrow files. Without a kind, the path is a Lance table whose rows pass through maps.
 */
public record FileSource(SourceKind kind, List<String> paths, List<Object> steps) {

  <T> T use(BufferAllocator allocator, Function<Source, T> plainCall) throws Exception {
    Function<Source, T> call = source -> plainCall.apply(Calls.apply(source, steps));
    if (kind == null) {
      try (LanceTable table = LanceTable.open(paths.get(0))) {
        return call.apply(Source.maps(table.scan().toMaps()));
      }
    }
    List<ReaderSupplier> suppliers =
        paths.stream()
            .<ReaderSupplier>map(path -> () -> ArrowFiles.open(Path.of(path), allocator))
            .toList();
    return switch (kind) {
      case LIST -> useList(suppliers.get(0).get(), call);
      case SUPPLIER -> call.apply(Source.rescannable(suppliers.get(0)));
      case PARTITIONED -> call.apply(Source.partitioned(suppliers));
      case ONE_SHOT -> call.apply(Source.oneShot(suppliers.get(0).get()));
      case PROJECTABLE ->
          call.apply(
              Source.projectable(
                  ArrowFiles.schema(Path.of(paths.get(0)), allocator),
                  columns -> new ProjectedReader(suppliers.get(0).get(), columns, allocator)));
      default -> call.apply(kind.at(paths.toArray(String[]::new)));
    };
  }

  private static <T> T useList(ArrowReader reader, Function<Source, T> call) throws IOException {
    List<VectorSchemaRoot> batches = new ArrayList<>();
    try (reader) {
      while (reader.loadNextBatch()) {
        VectorSchemaRoot loaded = reader.getVectorSchemaRoot();
        batches.add(ArrowFiles.retain(loaded));
      }
      return call.apply(Source.batches(batches, reader));
    } finally {
      batches.forEach(VectorSchemaRoot::close);
    }
  }
}
