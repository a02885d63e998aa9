package io.lancemerge.internal.protocol;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Collects what a round leaves. Every result belongs here, so that unused files are removed. */
public final class RoundOutcome implements JsonWritable {
  private final List<byte[]> chosen = new ArrayList<>();
  private final List<byte[]> discarded = new ArrayList<>();
  private long rowsScanned;
  private @Nullable JsonWritable held;
  private @Nullable Boolean sourceChanged;
  private @Nullable JsonWritable failure;

  /** Adds the next of the results or blocks that were asked for. */
  public void choose(byte[] result) {
    chosen.add(result);
  }

  /** Adds a result that must not be committed. */
  public void discard(byte[] result) {
    discarded.add(result);
  }

  /** Counts table rows whose keys were read. */
  public void addRowsScanned(long rows) {
    rowsScanned += rows;
  }

  /** Tells the size of the blocks that the round holds, and of those of keys if all were kept. */
  public void hold(long rows, long bytes, @Nullable Long keyBytes) {
    held = json -> json.put("rows", rows).put("bytes", bytes).put("keyBytes", keyBytes);
  }

  /** Marks the round as failed because held blocks were lost, and came out differently. */
  public void sourceChanged() {
    sourceChanged = true;
    fail("source", "part of the source has changed");
  }

  /** Marks the round as failed, with one of the protocol's kinds of failure. */
  public void fail(String kind, String message) {
    failure = json -> json.put("kind", kind).put("message", message);
  }

  @Override
  public void writeTo(Fields json) {
    json.put("chosen", chosen.size())
        .put("rowsScanned", rowsScanned)
        .put("held", held)
        .put("sourceChanged", sourceChanged)
        .put("failure", failure);
    chosen.forEach(json::attach);
    discarded.forEach(json::attach);
  }
}
