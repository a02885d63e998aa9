package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.protocol.JsonObject;
import java.time.Duration;
import java.util.StringJoiner;

/** What merges and inserts both report. Results are immutable. */
public abstract class WriteResult {
  final JsonObject counts;

  WriteResult(JsonObject counts) {
    this.counts = counts;
  }

  /** The version that the call committed or, if it changed nothing, the one that it saw. */
  public final long version() {
    return counts.number("version");
  }

  /** The rows added to the table. */
  public final long numInsertedRows() {
    return counts.number("numInsertedRows");
  }

  /** The rows that the source gave, after its filters and with the bad ones. */
  public final long numSourceRows() {
    return counts.number("numSourceRows");
  }

  /** The source rows that {@link MergeInsertBuilder#onBadRow} left out. */
  public final long numBadRows() {
    return counts.optionalNumber("numBadRows").orElse(0);
  }

  /** One more than the number of commit races that the call lost. */
  public final int numAttempts() {
    return (int) counts.number("numAttempts");
  }

  /** The data files written. */
  public final long numFilesWritten() {
    return counts.number("numFilesWritten");
  }

  /** The bytes written to the table. */
  public final long bytesWritten() {
    return counts.number("bytesWritten");
  }

  /** The bytes written to temporary files, for a retry or to stay within the memory limit. */
  public final long bytesSpilled() {
    return counts.number("bytesSpilled");
  }

  /** Whether the call did nothing because its {@link WriteBuilder#idempotent} marker was there. */
  public final boolean alreadyApplied() {
    return counts.flag("alreadyApplied");
  }

  /** The time spent in a phase, which is zero if the phase did not run. */
  public final Duration duration(Phase phase) {
    String name = required(phase, "phase").name();
    return Duration.ofNanos(counts.child("phaseNanos").optionalNumber(name).orElse(0));
  }

  /** Formats the result, with the subclass's own counts after the inserted rows. */
  final String describe(String rowCounts) {
    StringJoiner text = new StringJoiner(", ", getClass().getSimpleName() + "{", "}");
    text.add("version=" + version());
    if (alreadyApplied()) {
      return text.add("alreadyApplied").toString();
    }
    text.add("inserted=" + numInsertedRows() + rowCounts);
    if (numBadRows() > 0) {
      text.add("badRows=" + numBadRows());
    }
    return text.add("attempts=" + numAttempts())
        .add("files=" + numFilesWritten())
        .add("bytesWritten=" + bytesWritten())
        .add("bytesSpilled=" + bytesSpilled())
        .toString();
  }
}
