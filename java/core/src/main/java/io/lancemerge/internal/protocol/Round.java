package io.lancemerge.internal.protocol;

import java.util.ArrayList;
import java.util.List;

/** The engine's request for one pass of all partitions over the source. */
public final class Round {
  /** The target rows that one task reads, unless one fragment has more. */
  private static final long ROWS_PER_SCAN = 1 << 20;

  private final JsonObject event;

  /** Wraps a {@code round} event. */
  public Round(JsonObject event) {
    this.event = event;
  }

  /** What every step of this round is given. */
  public RoundContext context() {
    return new RoundContext(event.child("pin"));
  }

  /** Whether it only matches keys, and must see the same source as the last round that wrote. */
  public boolean isLookup() {
    return event.child("pin").flag("probe");
  }

  /** The source's blocks from an earlier round serve again if this text is the same. */
  public String keyTypes() {
    return event.text("keyTypes");
  }

  /** The table rows in all scans. */
  public long targetRows() {
    return fragments().stream().mapToLong(fragment -> fragment.get(1)).sum();
  }

  /** The table rows whose keys are to be routed, as fragment ids in groups for one task each. */
  public List<List<Long>> scans() {
    List<List<Long>> scans = new ArrayList<>();
    long filled = 0;
    for (List<Long> fragment : fragments()) {
      if (scans.isEmpty() || filled + fragment.get(1) > ROWS_PER_SCAN) {
        scans.add(new ArrayList<>());
        filled = 0;
      }
      scans.get(scans.size() - 1).add(fragment.get(0));
      filled += fragment.get(1);
    }
    return scans;
  }

  /** Pairs of an id and a number of rows. */
  @SuppressWarnings("unchecked")
  private List<List<Long>> fragments() {
    return (List<List<Long>>) event.fields().get("fragments");
  }
}
