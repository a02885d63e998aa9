package io.lancemerge.internal.protocol;

import java.util.List;

/** The engine's request for one pass of all partitions over the source. */
public final class Round {
  private final JsonObject event;

  /** Wraps a {@code round} event. */
  public Round(JsonObject event) {
    this.event = event;
  }

  /** What every step of this round is given. */
  public RoundContext context() {
    return new RoundContext(event.child("context"));
  }

  /** Whether it only matches keys, and must see the same source as the last round that wrote. */
  public boolean isLookup() {
    return event.flag("lookup");
  }

  /** The source's blocks from an earlier round serve again if this text is the same. */
  public String keyTypes() {
    return event.text("keyTypes");
  }

  /** The table rows in all scans. */
  public long targetRows() {
    return event.number("targetRows");
  }

  /**
   * The table rows whose keys are to be routed, in sets for one task each that Java does not read.
   */
  public List<byte[]> scans() {
    return event.attachments();
  }
}
