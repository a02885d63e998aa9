package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** {@code filter} and {@code withColumn}, on every kind of source. */
@ParameterizedClass
@EnumSource(SourceKind.class)
class SourceStepsTest extends TableFixture {
  @Parameter SourceKind kind;

  @Test
  void stepsApplyInOrder() {
    MergeResult result = upsert().execute(changes());

    assertRows("1:10", "2:4", "3:6");
    assertThat(result.numSourceRows()).isEqualTo(2);
  }

  @Test
  void insertsDryRunsAndExplanationsSeeTheSteps() {
    Source explained = changes();
    assertThat(upsert().explain(explained)).contains(kind.provider);
    assertThat(upsert().dryRun(explained).numInsertedRows()).isEqualTo(1);

    table.insert().overwrite().execute(changes());

    assertThat(rows()).containsExactly("2:4", "3:6");
  }

  @Test
  void aKeyMayHaveAnotherNameAndItsColumnIsNotStored() {
    Field key = Field.nullable("order_no", ArrowType.Utf8.INSTANCE);
    Field loaded = Field.nullable("loaded", new ArrowType.Timestamp(TimeUnit.NANOSECOND, "UTC"));
    LanceTable orders = create("orders", new Schema(List.of(key, V, loaded)));
    Instant before = Instant.now();
    Source source =
        kind.of(this, 1, 5, 2, 6)
            .withColumn("order_no", "'o-' || id")
            .withColumn("loaded", "now()");

    orders.mergeInsert("order_no").whenNotMatchedInsertAll().evolveSchema(true).execute(source);

    List<Map<String, Object>> rows = orders.scan().toMaps();
    Instant now = (Instant) rows.get(0).get("loaded");
    assertThat(now).isBetween(before, Instant.now());
    assertThat(rows)
        .containsExactlyInAnyOrder(
            Map.of("order_no", "o-1", "v", 5L, "loaded", now),
            Map.of("order_no", "o-2", "v", 6L, "loaded", now));
  }

  @Test
  void aRowForWhichAStepFailsIsBad() {
    List<BadRow> bad = new ArrayList<>();
    Source source = kind.of(this, 9, 0, 1, 0, 2, 5).filter("id < 9").withColumn("v", "100 / v");

    upsert().onBadRow(1, bad::add).execute(source);

    assertRows("1:10", "2:20");
    assertThat(bad).extracting(BadRow::sourceRow).containsExactly(1L);
  }

  @Test
  void anUnknownColumnIsNamed() {
    assertFails(
            InvalidInputException.class,
            () -> upsert().execute(kind.of(this, 1, 1).filter("w > 0")))
        .hasMessageContainingAll("filter", "w");
  }

  private Source changes() {
    return kind.of(this, 1, 1, 2, 2, 3, 3, 4, 4)
        .filter("v > 1")
        .withColumn("v", "v * 2")
        .filter("v < 8");
  }
}
