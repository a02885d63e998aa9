package io.lancemerge;

import io.lancemerge.internal.protocol.JsonObject;
import java.util.Locale;
import java.util.OptionalLong;

/** How far a running merge or insert has come. */
public final class Progress {
  private final JsonObject event;
  private final Runnable cancel;

  Progress(JsonObject event, Runnable cancel) {
    this.event = event;
    this.cancel = cancel;
  }

  /** The phase that is running, or about to. */
  public Phase phase() {
    return Phase.valueOf(event.text("phase"));
  }

  /** The attempt: 1 at first, and one more after each commit race that the call lost. */
  public int attempt() {
    return (int) event.number("attempt");
  }

  /** The source rows read so far. */
  public long rowsRead() {
    return event.number("rowsRead");
  }

  /** The rows written to data files so far. */
  public long rowsWritten() {
    return event.number("rowsWritten");
  }

  /** The number of source rows, if it is known or was hinted. */
  public OptionalLong totalRows() {
    return event.optionalNumber("totalRows");
  }

  /**
   * Asks the call to stop with a {@link MergeAbortedException}. A call whose commit is already
   * under way may still succeed. Any thread may call this; after the call it does nothing.
   */
  public void cancel() {
    cancel.run();
  }

  /** One line for a log or a terminal. Its form may change. */
  @Override
  public String toString() {
    OptionalLong total = totalRows();
    return String.format(
        Locale.ROOT,
        "%s: %,d%s rows read, %,d written, attempt %d",
        phase(),
        rowsRead(),
        total.isPresent() ? String.format(Locale.ROOT, " of %,d", total.getAsLong()) : "",
        rowsWritten(),
        attempt());
  }
}
