package io.lancemerge.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.InsertResult;
import io.lancemerge.InvalidInputException;
import io.lancemerge.LanceTable;
import io.lancemerge.TableNotFoundException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.junit.jupiter.api.Test;

class InsertTest extends SparkFixture {
  @Test
  void createsTheTableAndKeepsTheOrderInOneCommit() {
    InsertResult result = table().insert().execute(range(0, 1000, 5, "0"));

    assertThat(result.numInsertedRows()).isEqualTo(1000);
    assertThat(result.numFilesWritten()).isEqualTo(1);
    assertThat(result.version()).isEqualTo(2);
    assertThat(rows().stream().map(row -> (Long) row.get(0)).toList())
        .isEqualTo(LongStream.range(0, 1000).boxed().toList());
    try (LanceTable created = LanceTable.open(uri())) {
      assertThat(created.schema().getFields()).allMatch(Field::isNullable);
    }
  }

  @Test
  void anEmptyDatasetCreatesAnEmptyTable() {
    assertThat(table().insert().execute(range(0, 0, 1, "0")).version()).isEqualTo(1);
    assertThat(rows()).isEmpty();

    assertThat(upsert().execute(range(0, 0, 1, "0")).version()).isEqualTo(1);
    assertThat(upsert().execute(range(0, 3, 2, "0")).numInsertedRows()).isEqualTo(3);
  }

  @Test
  void twoJobsMayCreateOneTable() {
    CompletableFuture<?> other =
        CompletableFuture.runAsync(() -> table().insert().execute(range(0, 2, 1, "1")));
    table().insert().execute(range(2, 3, 1, "2"));
    other.join();

    assertThat(values()).isEqualTo(Map.of(0L, 1L, 1L, 1L, 2L, 2L));
  }

  @Test
  void overwriteReplacesTheRows() {
    table().insert().execute(range(0, 10, 2, "1"));
    table().insert().overwrite().execute(range(20, 22, 2, "2"));

    assertThat(values()).isEqualTo(Map.of(20L, 2L, 21L, 2L));
  }

  @Test
  void aRelativePathIsTheDriversOwn() {
    Path relative = Path.of("").toAbsolutePath().relativize(Path.of(uri()));

    assertThat(SparkLance.table(relative.toString()).toString())
        .contains(relative.toAbsolutePath().toString());
    SparkLance.table(Path.of(uri()).toUri().toString()).insert().execute(range(0, 1, 1, "7"));
    assertThat(rows()).containsExactly(List.of(0L, 7L));
  }

  @Test
  void aMergeCreatesNoTable() {
    assertThatThrownBy(() -> upsert().execute(range(0, 1, 1, "0")))
        .isInstanceOf(TableNotFoundException.class);
    assertThat(Path.of(uri())).doesNotExist();
  }

  @Test
  void badArgumentsAreRefused() {
    assertThatThrownBy(() -> SparkLance.table(null)).isInstanceOf(InvalidInputException.class);
    assertThatThrownBy(() -> table().insert().execute(null))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("source");
    assertThatThrownBy(() -> table().insert().execute(SPARK.readStream().format("rate").load()))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("foreachBatch");
    assertThat(Path.of(uri())).doesNotExist();
  }
}
