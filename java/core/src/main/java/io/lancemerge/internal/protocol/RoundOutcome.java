package io.lancemerge.internal.protocol;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Collects what a round leaves. Every result belongs here, so that unused files are removed. */
public final class RoundOutcome implements JsonWritable {
  private final List<byte[]> chosen = new ArrayList<>();
  private final List<byte[]> discarded = new ArrayList<>();
  private long rowsScanned;
  private @Nullable JsonWritable failure;

  /** Adds the result of the next partition in order. */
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

  /** Marks the round as failed, with one of the protocol's kinds of failure. */
  public void fail(String kind, String message) {
    failure = json -> json.put("kind", kind).put("message", message);
  }

  @Override
  public void writeTo(Fields json) {
    json.put("chosen", chosen.size()).put("rowsScanned", rowsScanned).put("failure", failure);
    chosen.forEach(json::attach);
    discarded.forEach(json::attach);
  }
}
