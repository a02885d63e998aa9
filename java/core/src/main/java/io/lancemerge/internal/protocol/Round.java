package io.lancemerge.internal.protocol;

import java.util.List;

/** One request of the engine to a cluster. The native protocol says which work has which fields. */
public final class Round {
  private final JsonObject event;

  /** Wraps a {@code round} event. */
  public Round(JsonObject event) {
    this.event = event;
  }

  /** What is asked for, such as {@code hold} or {@code merge}. */
  public String work() {
    return event.text("work");
  }

  /** What every step of this round is given. */
  public RoundContext context() {
    return new RoundContext(event.child("context"));
  }

  /** The version of the table that it is on. */
  public long version() {
    return event.child("context").number("version");
  }

  /** The source's columns of which blocks of keys are to be made. */
  public List<Long> keyColumns() {
    return event.numbers("keyColumns");
  }

  /** The blocks to fetch: {@code source}, {@code keys} or {@code remainder}. */
  public String blocks() {
    return event.text("blocks");
  }

  /** How many of the attachments are blocks of keys. The others are scans. */
  public int keyBlocks() {
    return (int) event.number("keyBlocks");
  }

  /** How many tasks are to share the work. */
  public int partitions() {
    return (int) event.number("partitions");
  }

  /** The source's blocks from an earlier round serve again if this text is the same. */
  public String keyTypes() {
    return event.text("keyTypes");
  }

  /** What its steps need besides, in forms that Java does not read. */
  public List<byte[]> attachments() {
    return event.attachments();
  }
}
