package io.lancemerge;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowFileWriter;
import org.apache.arrow.vector.types.pojo.Schema;

/** The ways to hand the same {@code (id, v)} rows to a call. */
enum SourceKind {
  RECORDS("RescannableProvider"),
  MAPS("RescannableProvider"),
  BATCHES("MemTable"),
  SUPPLIER("RescannableProvider"),
  ONE_SHOT("SpillingTableProvider"),
  PARTITIONED("RescannableProvider"),
  PROJECTABLE("RescannableProvider"),
  ARROW_FILE("ArrowFilesProvider"),
  LANCE("LanceProvider");

  final String provider;

  SourceKind(String provider) {
    this.provider = provider;
  }

  Source of(TableFixture test, long... cells) {
    int half = cells.length / 4 * 2;
    List<TableFixture.Row> rows =
        IntStream.range(0, cells.length / 2)
            .mapToObj(row -> new TableFixture.Row(cells[2 * row], cells[2 * row + 1]))
            .toList();
    return switch (this) {
      case RECORDS -> Source.records(TableFixture.Row.class, rows);
      case MAPS ->
          Source.maps(rows.stream().map(row -> Map.of("id", row.id(), "v", row.v())).toList());
      case BATCHES -> Source.batches(test.batches(cells));
      case SUPPLIER -> Source.rescannable(() -> test.reader(cells));
      case ONE_SHOT -> Source.oneShot(test.reader(cells));
      case PARTITIONED ->
          Source.partitioned(
              List.of(
                  () -> test.reader(Arrays.copyOfRange(cells, 0, half)),
                  () -> test.reader(Arrays.copyOfRange(cells, half, cells.length))));
      case PROJECTABLE ->
          Source.projectable(TableFixture.SCHEMA, columns -> project(test, columns, cells));
      case ARROW_FILE -> Source.arrowFiles(writeFile(test, cells).toString());
      case LANCE -> Source.lance(writeTable(test, cells));
    };
  }

  static TestReader project(TableFixture test, List<String> columns, long... cells) {
    long[] kept = new long[cells.length / 2 * columns.size()];
    for (int i = 0; i < kept.length; i++) {
      int offset = columns.get(i % columns.size()).equals("id") ? 0 : 1;
      kept[i] = cells[i / columns.size() * 2 + offset];
    }
    return test.reader(
        new Schema(columns.stream().map(TableFixture.SCHEMA::findField).toList()),
        (root, index) -> {
          TableFixture.fill(root, kept);
          return index == 0;
        });
  }

  private static Path writeFile(TableFixture test, long... cells) {
    VectorSchemaRoot root = test.batches(cells).get(0);
    try {
      Path file = Files.createTempFile(test.folder, "source", ".arrow");
      try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE);
          ArrowFileWriter writer = new ArrowFileWriter(root, null, channel)) {
        writer.writeBatch();
      }
      return file;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String writeTable(TableFixture test, long... cells) {
    String name = UUID.randomUUID().toString();
    test.create(name, TableFixture.SCHEMA).insert().execute(test.batches(cells));
    return test.uri(name);
  }
}
