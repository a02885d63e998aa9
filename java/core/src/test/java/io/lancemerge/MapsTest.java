package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Maps as a source: in a collection, which is looked through first, and streamed. */
@ParameterizedClass
@ValueSource(booleans = {false, true})
class MapsTest extends TableFixture {
  record Address(String city, String street) {}

  record Person(long id, String firstName, Integer age, Address home) {}

  record Event(long id, Map<String, Object> body) {}

  @Parameter boolean streamed;

  @Test
  void aMissingEntryKeepsTheOldValueOfItsRowAlone() {
    for (WriteMode mode : WriteMode.values()) {
      LanceTable people = closeLater(LanceTable.create(uri(mode.name()), Person.class));
      Address old = new Address("Oslo", "Old St");
      people
          .insert()
          .execute(
              Source.records(
                  Person.class,
                  LongStream.range(0, 5).mapToObj(id -> new Person(id, "old", 40, old)).toList()));

      upsert(people)
          .writeMode(mode)
          .execute(
              maps(
                  row("id", 0, "first_name", "new"),
                  row("id", 1, "age", 41, "home", null),
                  row("id", 2, "firstName", null, "home", row("city", "Rome")),
                  row("id", 3, "home", row("street", null)),
                  row("id", 4),
                  row("id", 5, "home", row("street", "New St"))));

      assertThat(people.scan().toList(Person.class))
          .containsExactlyInAnyOrder(
              new Person(0, "new", 40, old),
              new Person(1, "old", 41, null),
              new Person(2, null, 40, new Address("Rome", "Old St")),
              new Person(3, "old", 40, new Address("Oslo", null)),
              new Person(4, "old", 40, old),
              new Person(5, null, null, new Address(null, "New St")));
    }
  }

  @Test
  void aRetryKeepsWhatAnotherWriterPutInAMissingEntry() {
    upsert()
        .progress(beforeCommit(1, () -> upsert(otherWriter()).execute(batches(1, 11))))
        .execute(maps(row("id", 1), row("id", 2, "v", 21)));

    assertRows("1:11", "2:21");
  }

  @Test
  void aRowWithoutItsKeyIsBad() {
    List<BadRow> bad = new ArrayList<>();

    upsert().onBadRow(2, bad::add).execute(maps(row("id", 3), row("v", 1), null));

    assertThat(bad).extracting(BadRow::sourceRow).containsExactly(1L, 2L);
    assertRows("1:10", "2:20", "3:null");
  }

  @Test
  void mapsAndListsFitAJsonColumn() {
    LanceTable events = closeLater(LanceTable.create(uri("events"), Event.class));
    Map<String, Object> cycle = row();
    cycle.put("left", cycle);
    cycle.put("right", cycle);
    List<BadRow> bad = new ArrayList<>();

    events
        .insert()
        .onBadRow(9, bad::add)
        .execute(
            maps(
                row("id", 0, "body", row("a", List.of(1, new BigDecimal("2.5"), "\"x\""))),
                row("id", 1, "body", List.of(new Address("Oslo", null))),
                row("id", 2, "body", "{ \"as\": \"text\" }"),
                row("id", 3, "body", "{ broken"),
                row("id", 4, "body", cycle),
                row("id", 5, "body", List.of(Double.NaN))));

    assertThat(rows(events.scan()))
        .containsExactly(
            "0:{\"a\":[1,2.5,\"\\\"x\\\"\"]}",
            "1:[{\"city\":\"Oslo\",\"street\":null}]",
            "2:{\"as\":\"text\"}");
    assertThat(bad).extracting(BadRow::sourceRow).containsExactly(3L, 4L, 5L);
  }

  @Test
  void entriesThatTheTableLacksFollowTheRulesForExtraColumns() {
    Source source =
        maps(
            row("id", 1, "score", 1, "tags", List.of()),
            row("id", 3, "score", 0.5, "tags", List.of("a")));

    assertFails(InvalidInputException.class, () -> upsert().execute(source))
        .hasMessageContaining("score");
    upsert().ignoreExtraColumns(true).execute(source);
    assertRows("1:10", "2:20", "3:null");

    upsert().evolveSchema(true).execute(source);
    assertThat(table.scan().filter("id = 3").toMaps())
        .containsExactly(row("id", 3L, "v", null, "score", 0.5, "tags", List.of("a")));
  }

  @Test
  void anEntryThatComesLateIsNeverDroppedInSilence() {
    List<Map<String, Object>> rows = new ArrayList<>();
    LongStream.range(0, 5000).forEach(id -> rows.add(row("id", id)));
    rows.add(row("id", 5000, "late", 1));

    assertThatThrownBy(() -> upsert().execute(maps(rows)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("'late'");
    assertThat(upsert().ignoreExtraColumns(true).execute(maps(rows)).numSourceRows())
        .isEqualTo(5001);
  }

  @Test
  void aControlEntryIsReadAndNotStored() {
    table
        .mergeInsert("id")
        .whenMatchedDelete("source.op = 'delete'")
        .whenMatchedUpdateAll()
        .execute(maps(row("id", "1", "op", "delete"), row("id", "2", "v", "21")));

    assertRows("2:21");
  }

  @Test
  void anEntryThatIsOnlyRenamedIsTypedByItsNewColumn() {
    Source source = maps(row("sku", "1", "count", "11"), row("sku", 2));

    upsert().execute(source.withColumn("id", "sku").withColumn("v", "\"count\""));

    assertRows("1:11", "2:20");
    assertFails(
            InvalidInputException.class,
            () -> upsert().execute(source.withColumn("id", "sku").withColumn("v", "cuont")))
        .hasMessageContaining("cuont");
  }

  @Test
  void aValueThatIsNullForWantOfAnEntryKeepsTheOldOne() {
    Source source = maps(row("id", 1, "boxes", 2), row("id", 2), row("id", 3, "boxes", "3"));

    upsert().execute(source.withColumn("v", "CAST(boxes AS INT) * 12"));

    assertRows("1:24", "2:20", "3:36");
  }

  @Test
  void twoEntriesForOneColumnAreRefused() {
    assertFails(
            InvalidInputException.class, () -> upsert().execute(maps(row("id", 1, "v", 1, "V", 2))))
        .hasMessageContaining("names it too");
  }

  @Test
  void noMapsAreAnEmptySource() {
    assertThat(upsert().whenNotMatchedBySourceDelete().execute(maps()).numDeletedRows())
        .isEqualTo(2);
  }

  @SafeVarargs
  @SuppressWarnings("varargs")
  private Source maps(Map<String, Object>... rows) {
    return maps(Arrays.asList(rows));
  }

  private Source maps(List<Map<String, Object>> rows) {
    Iterable<Map<String, Object>> stream = rows::iterator;
    return Source.maps(streamed ? stream : rows);
  }

  static Map<String, Object> row(Object... entries) {
    Map<String, Object> row = new HashMap<>();
    for (int i = 0; i < entries.length; i += 2) {
      row.put((String) entries[i], entries[i + 1]);
    }
    return row;
  }
}
