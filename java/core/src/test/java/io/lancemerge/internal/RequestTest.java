package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.InvalidInputException;
import io.lancemerge.MergeBuilder;
import io.lancemerge.Progress;
import io.lancemerge.WriteMode;
import io.lancemerge.internal.protocol.JsonWritable;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The JSON that builders become, which needs no engine to check. */
class RequestTest {
  private static final class Merge extends MergeBuilder<Merge> {
    Merge(String... keys) {
      super(keys);
    }
  }

  @Test
  void everyMergeSettingHasItsField() {
    MergeSpec spec =
        Access.get()
            .mergeSpec(
                new Merge("id")
                    .whenMatchedUpdate("v > 0", Map.of("v", "1"))
                    .whenNotMatchedInsertAll()
                    .whenNotMatchedBySourceDelete()
                    .duplicateKeys(DuplicateKeys.KEEP_LAST)
                    .latestBy("seen")
                    .keepColumns("op")
                    .nullKeysMatch(true)
                    .skipUnchanged(false)
                    .scope("day = 1")
                    .maxDeletedRows(7)
                    .useIndex(false)
                    .writeMode(WriteMode.REWRITE_ROWS)
                    .spillForRetry(true));
    spec.tuning = null;

    assertJson(
        spec,
        """
        {"keys": ["id"], "clauses": [
          {"rows": "matched", "action": "update", "condition": "v > 0", "values": [["v", "1"]]},
          {"rows": "notMatched", "action": "insertAll"},
          {"rows": "notMatchedBySource", "action": "delete"}],
         "duplicateKeys": "KEEP_LAST", "latestBy": ["seen"], "keepColumns": ["op"],
         "nullKeysMatch": true, "skipUnchanged": false, "scope": "day = 1", "maxDeletedRows": 7,
         "useIndex": false, "writeMode": "REWRITE_ROWS", "spillForRetry": true}
        """);
  }

  @Test
  void anInsertCarriesItsTableSourceAndOptions() {
    WriteOptions options =
        Access.get()
            .options(
                new Merge("id")
                    .conflictRetries(1)
                    .retryTimeout(Duration.ofSeconds(2))
                    .parallelism(3)
                    .memoryLimit(4)
                    .maxRowsPerFile(5)
                    .evolveSchema(true)
                    .ignoreExtraColumns(false)
                    .idempotent("feed", 6)
                    .progress(Progress::cancel));
    options.tempDirectory = "spills";

    assertJson(
        Request.insert(SourceSpec.lance("other").withRowCount(8L), options, true).forTable(9),
        """
        {"op": "insert", "table": 9, "overwrite": true,
         "source": {"kind": "lance", "uri": "other", "rowCount": 8},
         "options": {"conflictRetries": 1, "retryTimeoutMillis": 2000, "parallelism": 3,
           "memoryLimit": 4, "maxRowsPerFile": 5, "evolveSchema": true, "ignoreExtraColumns": false,
           "idempotent": {"appId": "feed", "version": 6}, "tempDirectory": "spills",
           "progress": true, "nested": false}}
        """);
  }

  @Test
  void laterChangesToABuilderDoNotReachItsRequest() {
    Merge builder = new Merge("id").whenMatchedDelete("v = 1");
    MergeSpec spec = Access.get().mergeSpec(builder);
    WriteOptions options = Access.get().options(builder);

    builder.whenMatchedUpdateAll().scope("v > 0").parallelism(1);

    assertThat(spec.clauses).hasSize(1);
    assertThat(spec.scope).isNull();
    assertThat(options.parallelism).isNull();
  }

  @Test
  void halfASurrogatePairIsRefused() {
    assertThatThrownBy(() -> Json.encode(Request.lastCommitted("a" + Character.MIN_SURROGATE)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("surrogate");
  }

  private static void assertJson(JsonWritable actual, String expected) {
    assertThat(Json.decode(Json.encode(actual))).isEqualTo(Json.decode(expected.getBytes(UTF_8)));
  }
}
