package io.lancemerge.examples;

import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.dataformat.csv.CsvMapper;
import com.fasterxml.jackson.dataformat.csv.CsvParser;
import com.fasterxml.jackson.dataformat.csv.CsvSchema;
import io.lancemerge.BadRow;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import io.lancemerge.SourceException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Upserts a JSON Lines or CSV file, which Jackson parses, and writes its bad rows to a file. */
public final class TextFiles {
  record Product(long id, String name, Double price, LocalDate listed, Boolean active) {}

  static final ObjectReader JSON_LINES =
      JsonMapper.builder()
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
          .build()
          .readerForMapOf(Object.class);

  static final ObjectReader CSV =
      CsvMapper.builder()
          .enable(CsvParser.Feature.EMPTY_STRING_AS_NULL, CsvParser.Feature.SKIP_EMPTY_LINES)
          .enable(CsvParser.Feature.FAIL_ON_MISSING_COLUMNS)
          .build()
          .readerFor(CsvRow.class)
          .with(CsvSchema.emptySchema().withHeader());

  /** Jackson would let the last of two columns with one name win. */
  @SuppressWarnings("serial")
  static final class CsvRow extends HashMap<String, Object> {
    @Override
    public Object put(String name, Object value) {
      if (containsKey(name)) {
        throw new IllegalArgumentException("The header has '" + name + "' twice");
      }
      return super.put(name, value);
    }
  }

  private TextFiles() {}

  static MergeResult load(LanceTable table, ObjectReader format, Path file, Path rejects)
      throws IOException {
    Iterable<Map<String, Object>> rows =
        () -> {
          try {
            return format.readValues(file.toFile());
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        };
    List<BadRow> bad = new ArrayList<>();
    try {
      return table
          .mergeInsert("id")
          .whenMatchedUpdateAll()
          .whenNotMatchedInsertAll()
          .onBadRow(1_000, bad::add)
          .execute(Source.maps(rows));
    } catch (SourceException e) {
      throw new IOException(
          "Expected JSON Lines, or CSV with commas and a header in line 1: " + e.getMessage(), e);
    } finally {
      Files.write(rejects, bad.stream().map(BadRow::toString).toList());
    }
  }

  /** Takes the folder to create the table in and the files to load, or else makes its own. */
  public static void main(String[] args) throws IOException {
    String uri = Demo.tableUri(args, "products");
    Path folder = Path.of(uri).getParent();
    List<Path> files = List.of(args).stream().skip(1).map(Path::of).toList();
    try (LanceTable table = LanceTable.openOrCreate(uri, Product.class)) {
      for (Path file : files.isEmpty() ? samples(folder) : files) {
        Path rejects = folder.resolve("rejects.txt");
        load(
            table,
            file.toString().toLowerCase(Locale.ROOT).endsWith(".jsonl") ? JSON_LINES : CSV,
            file,
            rejects);
        System.out.print(Files.readString(rejects));
      }
      Demo.print("Products", table.scan());
    }
  }

  private static List<Path> samples(Path folder) throws IOException {
    String csv =
        """
        id,name,price,listed,active
        1,"bolt, long",0.25,2025-01-31,true
        2,nut,,2025-02-01,false
        3,rivet,0.1,31/01/2025,true
        """;
    String json =
        """
        {"id": 1, "price": 0.3}
        {"id": 2, "price": "free"}
        {"id": 4, "name": "washer", "listed": "2025-03-01"}
        """;
    return List.of(
        Files.writeString(folder.resolve("products.csv"), csv),
        Files.writeString(folder.resolve("changes.jsonl"), json));
  }
}
