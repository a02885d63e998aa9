package io.lancemerge.examples;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.CommitConflictException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import io.lancemerge.examples.ErasePerson.Visit;
import io.lancemerge.examples.Reingest.Chunk;
import io.lancemerge.examples.SlowDimension.Period;
import io.lancemerge.examples.UndoLoad.Price;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Checks what the manual promises of the recipes, beyond what their programs print. */
class RecipesTest {
  @TempDir Path folder;

  private LanceTable create(Class<?> row) {
    return LanceTable.create(folder.resolve("table.lance").toString(), row);
  }

  @Test
  void chunksThatOnlyMoveAreNeitherEmbeddedNorWrittenAgain() {
    List<String> first = IntStream.range(0, 200).mapToObj(n -> "paragraph " + n).toList();
    List<String> edited = new ArrayList<>(List.of("title", "preface"));
    edited.addAll(first.subList(1, 200));
    edited.add("title");
    List<String> embedded = new ArrayList<>();
    try (LanceTable table = create(Chunk.class)) {
      Reingest.ingest(table, Map.of("it's", first, "other", first), Reingest::embed);

      MergeResult result =
          Reingest.ingest(
              table,
              Map.of("it's", edited),
              text -> {
                embedded.add(text);
                return Reingest.embed(text);
              });

      assertThat(embedded).containsExactly("title", "preface");
      assertThat(result.toString()).contains("inserted=2, updated=199, deleted=1");
      assertThat(result.bytesWritten()).isLessThan(10L * 384 * Float.BYTES);
      assertThat(table.scan().toList(Chunk.class))
          .hasSize(401)
          .allSatisfy(
              chunk -> {
                List<String> texts = chunk.doc().equals("other") ? first : edited;
                assertThat(chunk.place()).isEqualTo(texts.indexOf(chunk.text()));
                assertThat(chunk.vector()).isEqualTo(Reingest.embed(chunk.text()));
              });
      assertThat(Reingest.ingest(table, Map.of("it's", edited), Reingest::embed).version())
          .isEqualTo(result.version());
    }
  }

  @Test
  void chunkThatVanishesDuringAnIngestIsNotStoredWithoutItsVector() {
    try (LanceTable table = create(Chunk.class)) {
      Reingest.ingest(table, Map.of("doc", List.of("old")), Reingest::embed);

      assertThatThrownBy(
              () ->
                  Reingest.ingest(
                      table,
                      Map.of("doc", List.of("old", "new")),
                      text -> {
                        table.delete("true").execute();
                        return Reingest.embed(text);
                      }))
          .isInstanceOf(CommitConflictException.class);
      assertThat(table.countRows()).isZero();
    }
  }

  @Test
  void eachMoveIsOneCommitAndRepeatingItIsNone() {
    List<String> addresses = new ArrayList<>(List.of("Oslo", "Rome", "Oslo"));
    addresses.add(null);
    List<Period> expected = new ArrayList<>();
    try (LanceTable table = create(Period.class)) {
      for (int i = 0; i < addresses.size(); i++) {
        LocalDate day = LocalDate.of(2025, 1, 1 + i);
        Map<Long, String> moved = Collections.singletonMap(7L, addresses.get(i));
        long before = table.version();

        SlowDimension.apply(table, moved, day);
        SlowDimension.apply(table, moved, day);

        assertThat(table.version()).isEqualTo(before + 1);
        LocalDate until = i == addresses.size() - 1 ? null : day.plusDays(1);
        expected.add(new Period(7, addresses.get(i), day, until));
      }
      assertThat(table.scan().toList(Period.class)).containsExactlyInAnyOrderElementsOf(expected);
    }
  }

  @Test
  void revertBringsBackDeletedRowsAfterACompaction() {
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = create(Price.class)) {
      UndoLoad.load(table, "good", List.of(new Price("bolt", 30), new Price("nut", 10)));
      table.delete("sku = 'bolt'").commitProperties(Map.of("file", "bad")).execute();
      UndoLoad.load(table, "later", List.of(new Price("nut", 12)));
      table.compact();

      UndoLoad.revert(table, "bad", allocator);

      assertThat(table.scan().toList(Price.class))
          .containsExactlyInAnyOrder(new Price("bolt", 30), new Price("nut", 12));
    }
  }

  @Test
  void erasedAddressIsInNoFile() throws IOException {
    String email = "zelda@example.com";
    List<Visit> visits =
        IntStream.range(0, 40)
            .mapToObj(n -> new Visit(n, n == 7 ? email : n + "@example.com", "/home"))
            .toList();
    try (LanceTable table = create(Visit.class)) {
      table.insert().execute(Source.records(Visit.class, visits));
      table.createIndex("email");
      assertThat(filesWith(email)).isNotEmpty();

      assertThat(ErasePerson.erase(table, List.of(email))).isEqualTo(1);

      assertThat(filesWith(email)).isEmpty();
      assertThat(table.countRows()).isEqualTo(39);
    }
  }

  private List<Path> filesWith(String text) throws IOException {
    List<Path> found = new ArrayList<>();
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path file : paths.filter(Files::isRegularFile).toList()) {
        if (Files.readString(file, ISO_8859_1).contains(text)) {
          found.add(file);
        }
      }
    }
    return found;
  }
}
