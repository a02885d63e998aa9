package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.reflect.Method;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.Schema;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BadInputTest extends TableFixture {
  private void assertRefused(ThrowingCallable call, String messagePart) {
    assertFails(InvalidInputException.class, call)
        .message()
        .contains(messagePart)
        .doesNotContain(".rs:");
  }

  @Test
  void onlyAWriteSaysThatNothingWasCommitted() {
    assertThatThrownBy(() -> table.mergeInsert("id").execute(List.of()))
        .hasMessageEndingWith(". Nothing was committed.");
    assertThatThrownBy(() -> LanceTable.open(uri("absent"))).hasMessageNotContaining("committed");
  }

  @Test
  void missingTable() {
    assertFails(TableNotFoundException.class, () -> LanceTable.open(uri("absent")))
        .hasMessageContaining("absent.lance");
    assertThat(Path.of(uri("absent"))).doesNotExist();
  }

  @Test
  void createOverATable() {
    assertRefused(() -> LanceTable.create(uri("table"), SCHEMA), "table.lance");
  }

  @Test
  void keys() {
    assertRefused(() -> table.mergeInsert("idd").whenMatchedDelete().execute(reader(1, 1)), "idd");
    assertRefused(() -> table.mergeInsert().whenMatchedDelete().execute(reader(1, 1)), "key");
    assertRefused(() -> upsert().execute(List.of(fill(root(V), 1))), "id");
  }

  @Test
  void clauses() {
    assertRefused(() -> table.mergeInsert("id").execute(reader(1, 1)), "clause");
    assertRefused(() -> upsert().whenMatchedDelete("source.v > 0").execute(reader(1, 1)), "clause");
    assertRefused(
        () -> table.mergeInsert("id").whenMatchedUpdate(Map.of("w", "1")).execute(reader(1, 1)),
        "w");
  }

  @ParameterizedTest
  @ValueSource(strings = {"source.v >", "source.vv > 1", "no_such(source.v)", "v > 1", "1; 2", ""})
  void badConditionFailsBeforeAnyBatchIsRead(String condition) {
    TestReader reader = reader(1, 11);

    assertRefused(
        () -> table.mergeInsert("id").whenMatchedDelete(condition).execute(reader), condition);
    assertThat(reader.loads).hasValue(0);
  }

  @Test
  void batchesWithDifferentSchemas() {
    List<VectorSchemaRoot> mixed = List.of(batches(3, 30).get(0), fill(root(ID), 4));

    assertRefused(() -> upsert().execute(mixed), "schema");
    assertRefused(() -> table.insert().execute(mixed), "schema");
  }

  @Test
  void rootWithoutItsRowCount() {
    VectorSchemaRoot root = root(ID, V);
    root.getVector("v").setValueCount(2);

    assertRefused(
        () -> upsert().execute(List.of(root)),
        "'v' has 2 values in a batch of 0 rows. Call setRowCount");
  }

  @Test
  void closedRoot() {
    List<VectorSchemaRoot> source = batches(3, 30);
    source.get(0).close();

    assertRefused(() -> upsert().execute(source), "close it only after the call");
  }

  @Test
  void optionsOutOfRangeAreNamed() {
    Map<String, UnaryOperator<MergeInsertBuilder>> options =
        Map.of(
            "conflictRetries", merge -> merge.conflictRetries(-1),
            "retryTimeout", merge -> merge.retryTimeout(Duration.ofSeconds(-1)),
            "parallelism", merge -> merge.parallelism(0),
            "memoryLimit", merge -> merge.memoryLimit(MIB - 1),
            "maxRowsPerFile", merge -> merge.maxRowsPerFile(0),
            "maxDeletedRows", merge -> merge.maxDeletedRows(-1),
            "latestBy", merge -> merge.latestBy(),
            "appId", merge -> merge.idempotent("", 1));

    options.forEach(
        (name, set) -> assertRefused(() -> set.apply(upsert()).execute(batches(3, 30)), name));
    assertRefused(() -> upsert().execute(Source.oneShot(reader(3, 30)).withRowCount(-1)), "Count");
    assertRefused(() -> table.cleanup(Duration.ofDays(-1)), "olderThan");
    assertRefused(
        () -> LanceTable.open(uri("table"), TableOptions.builder().cacheBytes(-1).build()),
        "cacheBytes");
  }

  @Test
  void scanOfWhatIsNotThere() {
    assertRefused(() -> table.scan().columns("nope").execute(allocator), "nope");
    assertRefused(() -> table.scan().filter("id >").execute(allocator), "id >");
    assertRefused(() -> table.scan().version(99).execute(allocator), "99");
  }

  @Test
  void textWithHalfASurrogatePair() {
    assertRefused(() -> upsert().scope("'\ud83d' <> ''").execute(batches(3, 30)), "surrogate");
  }

  @Test
  void nullInsideAnArgument() {
    assertRefused(() -> table.mergeInsert("id", null), "keys[1]");
    assertRefused(() -> upsert().execute(Collections.singletonList(null)), "batches[0]");
    assertRefused(
        () -> upsert().whenMatchedUpdate(Collections.singletonMap("v", null)), "values[v]");
    assertRefused(
        () -> upsert().whenMatchedUpdate(Collections.singletonMap(null, "1")), "null key");
  }

  /** Passes null for each parameter of each public method in turn. */
  @Test
  void nullForAnyArgument() {
    List<Object> receivers =
        List.of(
            table,
            upsert(),
            table.insert(),
            table.scan(),
            table.delete("TRUE"),
            TableOptions.builder(),
            Source.batches(List.of()));
    int checked = 0;
    for (Object receiver : receivers) {
      for (Method method : receiver.getClass().getMethods()) {
        Class<?>[] types = method.getParameterTypes();
        for (int i = 0; i < types.length && method.getDeclaringClass() != Object.class; i++) {
          boolean bindsNull = method.getName().equals("parameter") && i == 1;
          if (!types[i].isPrimitive() && !bindsNull) {
            Object[] arguments = Stream.of(types).map(this::sample).toArray();
            arguments[i] = null;
            assertThatThrownBy(() -> method.invoke(receiver, arguments), "%s, %d", method, i)
                .cause()
                .isInstanceOf(InvalidInputException.class)
                .hasMessageContaining("must not be null");
            checked++;
          }
        }
      }
    }
    assertThat(checked).isGreaterThan(50);
  }

  /** A value for a parameter that stands beside the null one. */
  private Object sample(Class<?> type) {
    ProjectedReaderSupplier supplier = columns -> reader();
    return Map.<Class<?>, Object>of(
            String.class,
            uri("unused"),
            long.class,
            1L,
            Map.class,
            Map.of(),
            List.class,
            List.of(),
            Schema.class,
            SCHEMA,
            TableOptions.class,
            TableOptions.builder().build(),
            DictionaryProvider.class,
            new DictionaryProvider.MapDictionaryProvider(),
            ProjectedReaderSupplier.class,
            supplier)
        .get(type);
  }
}
