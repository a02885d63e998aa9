package io.lancemerge.examples;

import io.lancemerge.Dimension;
import io.lancemerge.DuplicateKeys;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import io.lancemerge.WriteMode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;

/** Replaces the chunks of some documents, and embeds and writes only the text that is new. */
public final class Reingest {
  record Chunk(String doc, String text, int place, @Dimension(384) float[] vector) {}

  record Key(String doc, String text) {}

  private Reingest() {}

  static MergeResult ingest(
      LanceTable table, Map<String, List<String>> documents, Function<String, float[]> embed) {
    long version = table.version();
    Set<Key> seen =
        new HashSet<>(
            table
                .scan()
                .version(version)
                .filter("doc IN ($docs)")
                .parameter("docs", documents.keySet())
                .toList(Key.class));
    List<Chunk> chunks = new ArrayList<>();
    documents.forEach(
        (doc, texts) -> {
          for (int place = 0; place < texts.size(); place++) {
            String text = texts.get(place);
            float[] vector = seen.add(new Key(doc, text)) ? embed.apply(text) : null;
            chunks.add(new Chunk(doc, text, place, vector));
          }
        });
    return table
        .mergeInsert("doc", "text")
        .scopeToSource("doc")
        .duplicateKeys(DuplicateKeys.KEEP_FIRST)
        .whenMatchedUpdate("target.place <> source.place", Map.of("place", "source.place"))
        .whenNotMatchedInsertAll()
        .whenNotMatchedBySourceDelete()
        .writeMode(WriteMode.REWRITE_COLUMNS)
        .expectVersion(version)
        .execute(Source.records(Chunk.class, chunks));
  }

  /** Stands in for an embedding model. */
  static float[] embed(String text) {
    Random random = new Random(text.hashCode());
    float[] vector = new float[384];
    for (int i = 0; i < vector.length; i++) {
      vector[i] = random.nextFloat();
    }
    return vector;
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (LanceTable table = LanceTable.create(Demo.tableUri(args, "chunks"), Chunk.class)) {
      Map<String, List<String>> first =
          Map.of("owls", List.of("They hunt.", "They hoot."), "foxes", List.of("They dig."));
      Map<String, List<String>> edited = Map.of("owls", List.of("They fly.", "They hunt."));
      System.out.println(ingest(table, first, Reingest::embed));
      System.out.println(ingest(table, edited, Reingest::embed));
      Demo.print("Chunks", table.scan().columns("doc", "place", "text"));
    }
  }
}
