package io.lancemerge.internal.protocol;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** The speed-ups that tests force on or off. The engine chooses the others by cost. Immutable. */
public final class Tuning implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final @Nullable Boolean prefilter = forced("prefilter");
  private final @Nullable Boolean writeWhileMatching = forced("writeWhileMatching");
  private final @Nullable Boolean summaries = forced("summaries");
  private final @Nullable Boolean index = forced("index");
  private final @Nullable Boolean directReads = forced("directReads");
  private final @Nullable Boolean denseJoin = forced("denseJoin");

  private Tuning() {}

  /** Reads the properties whose names start with {@code lancemerge.tuning.}. */
  public static Tuning fromSystemProperties() {
    return new Tuning();
  }

  private static @Nullable Boolean forced(String speedUp) {
    String value = System.getProperty("lancemerge.tuning." + speedUp);
    return value == null ? null : Boolean.valueOf(value);
  }

  @Override
  public void writeTo(Fields json) {
    json.put("prefilter", prefilter)
        .put("writeWhileMatching", writeWhileMatching)
        .put("summaries", summaries)
        .put("index", index)
        .put("directReads", directReads)
        .put("denseJoin", denseJoin);
  }
}
