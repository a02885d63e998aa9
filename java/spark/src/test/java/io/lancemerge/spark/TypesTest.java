package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.Metadata;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TypesTest extends SparkFixture {
  private static final Field ID = Field.nullable("id", new ArrowType.Int(64, true));

  @Test
  void sparksTypesSurviveAnInsertAndAMerge() {
    Dataset<Row> source =
        SPARK.sql(
            """
            SELECT 1L id, true a, 2Y b, 3S c, 4 d, 1.5F e, 2.5D f, 'é' g, X'00ff' h,
              CAST(-12.34 AS DECIMAL(9, 2)) i, 1234567890123456789012345678.0123456789 j,
              DATE'1500-02-28' k, INTERVAL '1 00:00:02' DAY TO SECOND l, array(1, NULL) m,
              named_struct('x', 1, 'y', array('z')) n, array(named_struct('x', 1)) o,
              map('k', 1) p, CAST(array() AS ARRAY<STRING>) q
            """);
    List<Object> values =
        List.of(
            1L,
            true,
            (byte) 2,
            (short) 3,
            4,
            1.5f,
            2.5,
            "é",
            "0x00ff",
            new BigDecimal("-12.34"),
            new BigDecimal("1234567890123456789012345678.0123456789"),
            (int) LocalDate.of(1500, 2, 28).toEpochDay(),
            Duration.ofDays(1).plusSeconds(2),
            Arrays.asList(1, null),
            Map.of("x", 1, "y", List.of("z")),
            List.of(Map.of("x", 1)),
            List.of(Map.of("key", "k", "value", 1)),
            List.of());
    Dataset<Row> nulls = SPARK.sql("SELECT 2L id").unionByName(source.limit(0), true);

    table().insert().execute(source);
    assertThat(rows()).containsExactly(values);

    assertThat(upsert().execute(source.union(nulls)).numUpdatedRows()).isEqualTo(1);
    assertThat(rows()).hasSize(2).contains(values);
    assertThat(rows().stream().map(row -> row.subList(1, row.size())))
        .contains(Collections.nCopies(values.size() - 1, null));
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTC", "America/Los_Angeles", "Asia/Kathmandu"})
  void timestampsKeepTheirInstantOrTheirWallClock(String zone) {
    LocalDateTime noon = LocalDateTime.parse("2024-03-10T12:00:00.123");
    SparkSession session = SPARK.newSession();
    session.conf().set("spark.sql.session.timeZone", zone);
    Dataset<Row> source =
        session.sql(
            "SELECT TIMESTAMP'2024-03-10 12:00:00.123' at, TIMESTAMP_NTZ'2024-03-10 12:00:00.123'"
                + " wall");
    long millis = noon.atZone(ZoneId.of(zone)).toInstant().toEpochMilli();

    table().insert().execute(source);
    assertThat(rows()).containsExactly(List.of(millis * 1000, noon));
    try (LanceTable created = LanceTable.open(uri())) {
      assertThat(created.schema().getFields().stream().map(Field::getType))
          .containsExactly(
              new ArrowType.Timestamp(TimeUnit.MICROSECOND, "UTC"),
              new ArrowType.Timestamp(TimeUnit.MICROSECOND, null));
    }
    assertThat(table().mergeInsert("at", "wall").whenMatchedDelete().execute(source).version())
        .isEqualTo(3);
    assertThat(rows()).isEmpty();
  }

  @Test
  void anInstantFitsAColumnOfAnotherZoneButNotOneWithoutAZone() {
    create(
        Field.nullable("at", new ArrowType.Timestamp(TimeUnit.MILLISECOND, "Asia/Tokyo")),
        Field.nullable("wall", new ArrowType.Timestamp(TimeUnit.MICROSECOND, null)));

    upsert().execute(SPARK.sql("SELECT 1 id, timestamp_millis(1234) at"));
    assertThat(values()).isEqualTo(Map.of(1L, 1234L));
    assertThatThrownBy(() -> upsert().execute(SPARK.sql("SELECT 1 id, timestamp_millis(1) wall")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("wall");
  }

  @Test
  void arraysOfTheRightLengthFillAVectorColumn() {
    Field item = Field.nullable("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE));
    create(new Field("vector", FieldType.nullable(new ArrowType.FixedSizeList(2)), List.of(item)));

    table().insert().execute(SPARK.sql("SELECT 1 id, array(0.5D, 1D) vector"));
    upsert().execute(SPARK.sql("SELECT 2 id, array(0.1F, 0.2F) vector"));

    assertThat(values()).isEqualTo(Map.of(1L, List.of(0.5f, 1f), 2L, List.of(0.1f, 0.2f)));
    assertThatThrownBy(() -> upsert().execute(SPARK.sql("SELECT 3 id, array(1F) vector")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("vector");
  }

  @Test
  void metadataMakesANewColumnAVector() {
    Dataset<Row> source = SPARK.sql("SELECT 1 id, array(1F, 2F) vector");
    Metadata size = Metadata.fromJson("{\"arrow.fixed-size-list.size\": 2}");

    assertThatThrownBy(() -> table().insert().execute(source.withMetadata("id", size)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContainingAll("'id'", "on an array");
    table().insert().execute(source.withMetadata("vector", size));

    assertThat(values()).isEqualTo(Map.of(1, List.of(1f, 2f)));
    try (LanceTable created = LanceTable.open(uri())) {
      assertThat(created.schema().findField("vector").getType())
          .isEqualTo(new ArrowType.FixedSizeList(2));
    }
  }

  @Test
  void aTypeThatLanceCannotStoreIsRefusedByName() {
    assertThatThrownBy(() -> table().insert().execute(SPARK.sql("SELECT make_interval(1) span")))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("span");
  }

  @Test
  void manyBatchesOfNestedValuesKeepTheirRows() {
    Dataset<Row> source =
        SPARK
            .range(0, 12_000, 1, 1)
            .selectExpr(
                "id",
                "IF(id % 7 = 0, NULL, array(named_struct('n', id))) AS nested",
                "repeat('x', 1000) AS padding");

    table().insert().execute(source);
    assertThat(upsert().skipUnchanged(true).execute(source).numSkippedRows()).isEqualTo(12_000);

    assertThat(rows())
        .hasSize(12_000)
        .allSatisfy(
            row -> {
              long id = (Long) row.get(0);
              assertThat(row.get(1)).isEqualTo(id % 7 == 0 ? null : List.of(Map.of("n", id)));
            });
  }

  private void create(Field... columns) {
    List<Field> fields = new ArrayList<>(List.of(ID));
    fields.addAll(List.of(columns));
    LanceTable.create(uri(), new Schema(fields)).close();
  }
}
