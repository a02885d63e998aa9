package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** How Java's own rows widen a table. */
class WideningTest extends TableFixture {
  record Wide(long id, long n, double f) {}

  private static final ArrowType INT = new ArrowType.Int(32, true);
  private static final ArrowType LONG = new ArrowType.Int(64, true);
  private static final ArrowType FLOAT = new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
  private static final ArrowType DOUBLE =
      new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
  private static final ArrowType CENTS = new ArrowType.Decimal(5, 2, 128);

  private LanceTable narrow;

  @BeforeEach
  void createNarrow() {
    List<Field> columns =
        List.of(
            ID, Field.nullable("n", INT), Field.nullable("f", FLOAT), Field.nullable("d", CENTS));
    narrow = create("narrow", new Schema(columns));
    widen(Source.maps(List.of(Map.of("id", 1, "n", 7, "f", 0.5f, "d", new BigDecimal("1.500")))));
    assertThat(types()).containsExactly(LONG, INT, FLOAT, CENTS);
  }

  @Test
  void recordsWidenByTheirDeclaredTypes() {
    widen(Source.records(Wide.class, List.of(new Wide(2, 1L << 40, 0.1))));

    assertThat(types()).containsExactly(LONG, LONG, DOUBLE, CENTS);
    assertThat(rows(narrow.scan()))
        .containsExactlyInAnyOrder("1:7:0.5:1.50", "2:1099511627776:0.1:null");
  }

  @Test
  void mapsWidenByTheirValues() {
    widen(
        Source.maps(
            List.of(
                Map.of("id", 2, "n", 1, "d", new BigDecimal("12345")),
                Map.of("id", 3, "n", 1L << 40, "f", 0.1, "d", new BigDecimal("0.125")))));

    assertThat(types()).containsExactly(LONG, LONG, DOUBLE, new ArrowType.Decimal(8, 3, 128));
    assertThat(rows(narrow.scan()))
        .containsExactlyInAnyOrder(
            "1:7:0.5:1.500", "2:1:null:12345.000", "3:1099511627776:0.1:0.125");
  }

  @Test
  void aMergeOfTheOldTypesThatLosesToAWideningRunsAgain() {
    LanceTable other = closeLater(LanceTable.open(uri("narrow")));
    Runnable winner = () -> widen(Source.records(Wide.class, List.of(new Wide(2, 1L << 40, 0))));

    upsert(other)
        .progress(beforeCommit(1, winner))
        .execute(Source.maps(List.of(Map.of("id", 3, "n", 9))));

    assertThat(rows(narrow.scan().columns("id", "n")))
        .containsExactlyInAnyOrder("1:7", "2:1099511627776", "3:9");
  }

  private void widen(Source source) {
    upsert(narrow).widenTypes(true).execute(source);
  }

  private List<ArrowType> types() {
    return narrow.schema().getFields().stream().map(Field::getType).toList();
  }
}
