package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.InvalidInputException;
import io.lancemerge.MergeBuilder;
import io.lancemerge.Progress;
import io.lancemerge.WriteMode;
import io.lancemerge.internal.protocol.ClusterCall;
import io.lancemerge.internal.protocol.ClusterStep;
import io.lancemerge.internal.protocol.JsonWritable;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.Reply;
import io.lancemerge.internal.protocol.Request;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundOutcome;
import io.lancemerge.internal.protocol.SourceSpec;
import io.lancemerge.internal.protocol.WriteOptions;
import java.time.Duration;
import java.util.List;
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
  void aRoundsScanGoesToItsStepAsAnAttachment() {
    String event =
        """
        {"event": "round", "id": 1, "work": "merge", "partitions": 5, "keyTypes": "Int64",
         "context": {"version": 2, "nowMicros": 1700000000000000, "job": "Match"}}
        """;
    byte[] scan = {1, 2, 3};
    Round round = new Round(Json.decodeMessage(new byte[][] {event.getBytes(UTF_8), scan}));
    ClusterCall call = ClusterCall.insert("AAAA", new WriteOptions(), false);

    Request request =
        Request.cluster(
                call, ClusterStep.routeTarget(round.context(), round.attachments().get(0), 3))
            .forTable(9);

    assertThat(round.work()).isEqualTo("merge");
    assertThat(round.partitions()).isEqualTo(5);
    assertThat(attachments(request)).singleElement().isSameAs(scan);
    assertJson(
        request,
        """
        {"op": "cluster", "table": 9,
         "call": {"schema": "AAAA", "options": {"progress": false, "nested": false},
           "dryRun": false, "overwrite": false},
         "step": {"name": "routeTarget", "partitions": 3,
           "context": {"version": 2, "nowMicros": 1700000000000000, "job": "Match"}}}
        """);
  }

  @Test
  void chosenResultsAreAttachedBeforeDiscardedOnes() {
    RoundOutcome outcome = new RoundOutcome();
    outcome.discard(new byte[] {3});
    outcome.choose(new byte[] {1});
    outcome.choose(new byte[] {2});
    outcome.addRowsScanned(7);
    outcome.fail("storage", "gone");

    Reply reply = Reply.results(outcome).forEvent(4);

    assertThat(attachments(reply)).extracting(bytes -> (int) bytes[0]).containsExactly(1, 2, 3);
    assertJson(
        reply,
        """
        {"id": 4, "reply": "results", "chosen": 2, "rowsScanned": 7,
         "failure": {"kind": "storage", "message": "gone"}}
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
    assertThatThrownBy(
            () -> Json.encodeMessage(Request.lastCommitted("a" + Character.MIN_SURROGATE)))
        .isInstanceOf(InvalidInputException.class)
        .hasMessageContaining("surrogate");
  }

  private static List<byte[]> attachments(JsonWritable message) {
    return Json.decodeMessage(Json.encodeMessage(message)).attachments();
  }

  private static void assertJson(JsonWritable actual, String expected) {
    assertThat(Json.decode(Json.encodeMessage(actual)[0]))
        .isEqualTo(Json.decode(expected.getBytes(UTF_8)));
  }
}
