package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Field;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Shows that each clause and option reaches the engine. The cases under tests/ go deeper. */
class MergeInsertTest extends TableFixture {
  @ParameterizedTest
  @EnumSource
  void upsertsFromEveryKindOfSource(SourceKind kind) {
    long before = table.version();

    MergeResult result = upsert().execute(kind.of(this, 2, 21, 3, 30, 4, 40));

    assertRows("1:10", "2:21", "3:30", "4:40");
    assertThat(result.toString())
        .contains("version=" + (before + 1), "inserted=2, updated=1, deleted=0, skipped=0")
        .contains("sourceRows=3", "attempts=1, files=1", "bytesSpilled=0");
    assertThat(result.bytesWritten()).isPositive();
    assertThat(result.duration(Phase.COMMIT)).isPositive();
  }

  @ParameterizedTest
  @EnumSource
  void emptySourceMakesNoVersion(SourceKind kind) {
    long before = table.version();

    assertThat(upsert().execute(kind.of(this)).version()).isEqualTo(before);
    assertThat(table.version()).isEqualTo(before);
  }

  @Test
  void conditionalClausesActInOrder() {
    table.insert().execute(batches(3, 30, 4, 40, 5, 50, 6, 60, 7, 70));

    table
        .mergeInsert("id")
        .whenMatchedFail("source.v < 0")
        .whenMatchedDoNothing("source.id = 1")
        .whenMatchedDelete("source.id <= 2")
        .whenMatchedUpdate("source.id = 3", Map.of("v", "target.v + source.v"))
        .whenMatchedUpdateAll("source.id = 4")
        .whenNotMatchedInsert("source.id = 8", Map.of("id", "source.id", "v", "-1"))
        .whenNotMatchedInsertAll("source.id = 9")
        .whenNotMatchedBySourceDelete("target.id = 5")
        .whenNotMatchedBySourceUpdate("target.id = 6", Map.of("v", "0"))
        .execute(batches(1, 1, 2, 2, 3, 3, 4, 4, 8, 8, 9, 9, 10, 10));

    assertRows("1:10", "3:33", "4:4", "6:0", "7:70", "8:-1", "9:9");
  }

  @Test
  void unconditionalClausesActOnEveryRow() {
    table
        .mergeInsert("id")
        .whenMatchedDoNothing()
        .whenNotMatchedInsert(Map.of("id", "source.id"))
        .whenNotMatchedBySourceUpdate(Map.of("v", "v * 2"))
        .execute(batches(1, 1, 3, 3));
    assertRows("1:10", "2:40", "3:null");

    assertFails(
        MergeAbortedException.class,
        () -> table.mergeInsert("id").whenMatchedFail().execute(batches(1, 1)));

    table.mergeInsert("id").whenMatchedDelete().execute(batches(1, 1));
    assertRows("2:40", "3:null");

    table.mergeInsert("id").whenNotMatchedBySourceDelete().execute(List.of());
    assertRows();
  }

  @Test
  void duplicateKeysFailUnlessOneIsChosen() {
    List<VectorSchemaRoot> source = batches(73, 5, 73, 9, 73, 6);
    assertFails(DuplicateKeyException.class, () -> upsert().execute(source))
        .hasMessageContaining("73");

    MergeResult last = upsert().duplicateKeys(DuplicateKeys.KEEP_LAST).execute(source);
    assertThat(last.numDuplicateRows()).isEqualTo(2);
    assertRows("1:10", "2:20", "73:6");

    upsert().latestBy("v").execute(source);
    assertRows("1:10", "2:20", "73:9");
  }

  @Test
  void nullKeysMatchOnlyWhenAsked() {
    List<VectorSchemaRoot> source = batches(0, 5);
    source.get(0).getVector("id").setNull(0);
    table.insert().execute(source);

    assertThat(upsert().nullKeysMatch(true).execute(source).numUpdatedRows()).isOne();
    assertThat(upsert().execute(source).numInsertedRows()).isOne();
  }

  @Test
  void skipUnchangedCountsTheRowAsSkipped() {
    MergeResult result = upsert().skipUnchanged(true).execute(batches(1, 10, 2, 21));

    assertThat(result.numSkippedRows()).isOne();
    assertThat(result.numUpdatedRows()).isOne();
  }

  @Test
  void scopeHidesOtherRows() {
    upsert().whenNotMatchedBySourceDelete().scope("id >= 2").execute(batches(3, 30));

    assertRows("1:10", "3:30");
  }

  @ParameterizedTest
  @EnumSource
  void writeModeDoesNotChangeTheResult(WriteMode mode) {
    table
        .mergeInsert("id")
        .whenMatchedUpdateAll()
        .writeMode(mode)
        .useIndex(false)
        .execute(batches(2, 21));

    assertRows("1:10", "2:21");
  }

  @Test
  void extraColumnIsRefusedIgnoredOrAdded() {
    List<VectorSchemaRoot> source =
        List.of(fill(root(ID, V, Field.nullable("extra", V.getType())), 2, 21, 7));
    assertFails(InvalidInputException.class, () -> upsert().execute(source))
        .hasMessageContaining("extra");

    upsert().ignoreExtraColumns(true).execute(source);
    assertRows("1:10", "2:21");

    upsert().evolveSchema(true).execute(source);
    assertRows("1:10:null", "2:21:7");
  }

  @Test
  void dryRunCountsAndWritesNothing() {
    List<Path> before = filesIn(folder);

    MergeResult result =
        upsert().whenNotMatchedBySourceDelete().dryRun(Source.oneShot(reader(2, 21, 3, 30)));

    assertThat(result.toString()).contains("inserted=1, updated=1, deleted=1");
    assertThat(filesIn(folder)).isEqualTo(before);
  }

  @Test
  void builderCanBeExecutedAgain() {
    MergeInsertBuilder merge = upsert();
    merge.execute(batches(3, 30));
    merge.execute(batches(3, 31));

    assertRows("1:10", "2:20", "3:31");
  }
}
