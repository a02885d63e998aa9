package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Values that a table of 32-bit columns cannot hold, from every kind of source. */
@ParameterizedClass
@EnumSource(SourceKind.class)
class BadRowsTest extends TableFixture {
  private static final long HUGE = 1L << 40;

  private final List<BadRow> bad = new ArrayList<>();

  @Parameter SourceKind kind;

  @BeforeEach
  void useANarrowTable() {
    ArrowType narrow = new ArrowType.Int(32, true);
    table =
        create(
            "narrow",
            new Schema(List.of(Field.nullable("id", narrow), Field.notNullable("v", narrow))));
    table.insert().execute(batches(1, 10, 2, 20, 3, 30));
  }

  @Test
  void anErrorGivesTheRowAndTheColumn() {
    long[] cells = range(0, 20_000, id -> id == 17_000 ? HUGE : id);

    for (Runnable call :
        List.<Runnable>of(
            () -> upsert().execute(source(cells)),
            () -> upsert().dryRun(source(cells).filter("id > 9000")),
            () -> table.insert().execute(source(cells)))) {
      assertThatThrownBy(call::run)
          .isInstanceOfSatisfying(
              InvalidInputException.class,
              e -> {
                assertThat(e.sourceRow()).hasValue(17_000);
                assertThat(e.column()).hasValue("v");
                assertThat(e).hasMessageContainingAll("row 17000", "1099511627776");
              });
    }
    assertRows("1:10", "2:20", "3:30");
  }

  @Test
  void aSyncSparesTheKeyOfABadRow() {
    MergeResult result =
        upsert()
            .whenNotMatchedBySourceDelete()
            .onBadRow(2, bad::add)
            .execute(source(1, 11, 2, HUGE, 4, HUGE, 5, 50));

    assertRows("1:11", "2:20", "5:50");
    assertThat(bad).extracting(BadRow::sourceRow).containsExactlyInAnyOrder(1L, 2L);
    assertThat(
            List.of(
                result.numSourceRows(),
                result.numBadRows(),
                result.numSkippedRows(),
                result.numDeletedRows()))
        .containsExactly(4L, 2L, 0L, 1L);
  }

  @Test
  void aSyncFailsAtABadKey() {
    assertThatThrownBy(
            () ->
                upsert()
                    .whenNotMatchedBySourceDelete()
                    .onBadRow(9, bad::add)
                    .execute(source(1, 1, HUGE, 2)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("bad key");
    assertRows("1:10", "2:20", "3:30");
  }

  @Test
  void eachIsReportedOnceOverAllAttempts() {
    LanceTable other = closeLater(LanceTable.open(uri("narrow")));

    MergeResult result =
        table
            .mergeInsert("id")
            .whenMatchedUpdate(Map.of("v", "CAST(target.v AS BIGINT) * source.v"))
            .onBadRow(2, bad::add)
            .progress(beforeCommit(2, () -> upsert(other).execute(batches(1, 100))))
            .execute(source(HUGE, 1, 1, 2, 2, Integer.MAX_VALUE, 3, 2));

    assertRows("1:200", "2:20", "3:60");
    assertThat(List.of(result.numAttempts(), (int) result.numBadRows())).containsExactly(3, 2);
    assertThat(bad.stream().map(row -> row.sourceRow() + row.column()))
        .containsExactlyInAnyOrder("0id", "2v");
  }

  @Test
  void anInsertKeepsTheOrderOfTheGoodRows() {
    Source source = source(range(0, 20_000, id -> id % 1000 == 0 ? HUGE : id));

    InsertResult result = table.insert().overwrite().onBadRow(20, bad::add).execute(source);

    assertThat(result.numBadRows()).isEqualTo(20);
    assertThat(rows(table.scan().columns("id")))
        .isEqualTo(
            LongStream.range(0, 20_000)
                .filter(id -> id % 1000 > 0)
                .mapToObj(Long::toString)
                .toList());
    assertThat(bad).hasSize(20).allMatch(row -> row.sourceRow() % 1000 == 0);
  }

  @Test
  void aNullForANotNullColumnIsBad() {
    upsert().onBadRow(1, bad::add).execute(source(1, 0, 2, 21).withColumn("v", "nullif(v, 0)"));

    assertRows("1:10", "2:21", "3:30");
    assertThat(bad).singleElement().satisfies(row -> assertThat(row.reason()).contains("NULL"));
  }

  @Test
  void oneMoreThanTheLimitFailsTheCall() {
    assertThatThrownBy(() -> upsert().onBadRow(1, bad::add).execute(source(1, HUGE, 2, HUGE, 3, 0)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("limit of 1");
    assertRows("1:10", "2:20", "3:30");
  }

  @Test
  void aConsumerThatThrowsCancelsTheCall() {
    RuntimeException full = new IllegalStateException("the disk is full");
    MergeInsertBuilder merge =
        upsert()
            .onBadRow(
                9,
                row -> {
                  throw full;
                });

    assertThatThrownBy(() -> merge.execute(source(1, 11, 2, HUGE)))
        .isInstanceOf(MergeAbortedException.class)
        .cause()
        .isSameAs(full);
    assertRows("1:10", "2:20", "3:30");
  }

  private Source source(long... cells) {
    return kind.of(this, cells);
  }
}
