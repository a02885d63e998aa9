package io.lancemerge.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.LanceMergeException;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.MergeResult;
import io.lancemerge.Source;
import io.lancemerge.SourceException;
import io.lancemerge.conformance.cases.Folders;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.cases.Tables;
import io.lancemerge.conformance.cases.Types;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Files and folders as sources, whole and damaged. */
@ParameterizedClass
@EnumSource(names = {"PARQUET", "ARROW_FILES", "LANCE"})
class SourceFilesTest {
  private static final Schema SCHEMA =
      Types.schema(new TreeMap<>(Map.of("id", "int64", "v", "int64")));

  @Parameter SourceKind kind;
  @TempDir Path folder;

  private DuckDb duckDb;
  private Sources sources;
  private LanceTable table;

  @BeforeEach
  void createTable() throws Exception {
    duckDb = new DuckDb();
    sources = new Sources(folder, duckDb);
    table = LanceTable.create(folder.resolve("target").toString(), SCHEMA, Tables.NO_SYNC);
  }

  @AfterEach
  void close() throws Exception {
    AutoCloseables.close(table, sources, duckDb);
  }

  @Test
  void insertKeepsTheOrderOfFilesAndRows() throws Exception {
    Rows rows = rows(0, 30_000, 7);

    table.insert().parallelism(4).execute(source(sources.write(kind, rows)));

    assertThat(Tables.read(table, sources.allocator())).isEqualTo(rows.all());
  }

  @Test
  void pathsMayHoldAnyCharacter() throws Exception {
    Path odd = folder.resolve("a b#c%20d [e]*é");
    Files.move(sources.write(kind, rows(0, 6, 7)), odd);

    assertThat(upsert().execute(source(odd)).numInsertedRows()).isEqualTo(6);
    assertThat(upsert().execute(source(odd.toUri().toString())).numUpdatedRows()).isEqualTo(6);
  }

  @Test
  void aJobsMarkerAndChecksumFilesArePassedOver() throws Exception {
    Path files = sources.write(kind, rows(0, 6, 7));
    Files.createFile(files.resolve("_SUCCESS"));
    Files.writeString(files.resolve(".part-0.parquet.crc"), "checksum");
    Files.writeString(Files.createDirectory(files.resolve("_temporary")).resolve("part"), "half");

    assertThat(upsert().execute(source(files)).numInsertedRows()).isEqualTo(6);
  }

  @Test
  void aRetryReadsTheFilesAgainInsteadOfSpilling() throws Exception {
    Source source = source(sources.write(kind, rows(0, 6, 7)));
    Race race = new Race(() -> Tables.append(table, rows(0, 2, 1), sources.allocator()));

    MergeResult result =
        table
            .mergeInsert("id")
            .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
            .whenNotMatchedInsertAll()
            .spillForRetry(false)
            .progress(race)
            .execute(source);

    assertThat(result.numAttempts()).isEqualTo(2);
    assertThat(result.bytesSpilled()).isZero();
    assertThat(values()).containsExactlyInAnyOrder(8L, 8L, 7L, 7L, 7L, 7L);
  }

  @Test
  void aMissingPathIsNamed() {
    assertRefused(source(folder.resolve("no-such-thing")), "no-such-thing");
  }

  @Test
  void anEmptyFolderIsNamed() throws Exception {
    assertRefused(source(Files.createDirectory(folder.resolve("nothing-yet"))), "nothing-yet");
  }

  @Test
  void aDamagedFileIsNamedAndDeletesNothing() throws Exception {
    Tables.append(table, rows(0, 2, 1), sources.allocator());
    Path files = sources.write(kind, rows(0, 600, 7));
    Path victim = Folders.files(kind == SourceKind.LANCE ? files.resolve("data") : files).get(1);
    Path named = kind == SourceKind.LANCE ? files : victim;
    byte[] whole = Files.readAllBytes(victim);

    for (int length : new int[] {0, 4, whole.length / 2, whole.length - 1}) {
      Files.write(victim, Arrays.copyOf(whole, length));
      assertRefused(source(files), named.getFileName().toString());
    }
    Files.writeString(victim, "id,v\n1,2\n".repeat(100));
    assertRefused(source(files), named.getFileName().toString());
  }

  @Test
  void severalPathsAreReadInTheOrderGiven() throws Exception {
    assumeFiles();
    Path first = sources.write(kind, rows(0, 6, 1));
    Path second = Folders.files(sources.write(kind, rows(0, 6, 2))).get(0);

    upsert().duplicateKeys(DuplicateKeys.KEEP_FIRST).execute(source(second, first));

    assertThat(values()).containsExactlyInAnyOrder(2L, 2L, 1L, 1L, 1L, 1L);
  }

  @Test
  void foldersInsideAFolderAreRead() throws Exception {
    assumeFiles();
    Path outer = sources.write(kind, rows(0, 6, 1));
    Files.move(sources.write(kind, rows(6, 8, 2)), outer.resolve("more"));

    assertThat(upsert().execute(source(outer)).numInsertedRows()).isEqualTo(8);
  }

  @Test
  void filesMayOrderTheirColumnsDifferently() throws Exception {
    assumeFiles();
    Path first = sources.write(kind, rows(0, 1, 7));
    Path second = sources.write(kind, rows(1, 2, 8).select(List.of("v", "id")));

    upsert().execute(source(first, second));

    assertThat(values()).containsExactlyInAnyOrder(7L, 8L);
  }

  @Test
  void aFileThatLacksTheKeyOfTheOthersIsNamed() throws Exception {
    assumeFiles();
    Path first = sources.write(kind, rows(0, 1, 7));
    Path second = sources.write(kind, rows(1, 2, 8).select(List.of("v")));

    assertThatThrownBy(() -> upsert().execute(source(first, second)))
        .isInstanceOf(LanceMergeException.class)
        .hasMessageContaining(second.getFileName().toString());
    assertThat(table.countRows()).isZero();
  }

  private void assumeFiles() {
    assumeTrue(kind != SourceKind.LANCE, "a table is one path");
  }

  private void assertRefused(Source source, String name) {
    long version = table.version();
    assertThatThrownBy(() -> upsert().whenNotMatchedBySourceDelete().execute(source))
        .isInstanceOf(SourceException.class)
        .hasMessageContaining(name);
    assertThatThrownBy(() -> table.insert().execute(source))
        .isInstanceOf(SourceException.class)
        .hasMessageContaining(name);
    assertThat(table.version()).isEqualTo(version);
  }

  private Source source(Object... paths) {
    return kind.at(Arrays.stream(paths).map(Object::toString).toArray(String[]::new));
  }

  private MergeInsertBuilder upsert() {
    return table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll();
  }

  private List<Object> values() {
    return Tables.read(table, sources.allocator()).stream().map(row -> row.get(1)).toList();
  }

  private static Rows rows(long start, long end, long value) {
    List<List<Object>> rows =
        LongStream.range(start, end).mapToObj(id -> List.<Object>of(id, value)).toList();
    return Rows.of(SCHEMA, rows, Math.max(2, rows.size() / 6));
  }
}
