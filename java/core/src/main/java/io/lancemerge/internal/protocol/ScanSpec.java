package io.lancemerge.internal.protocol;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a scan reads. A null leaves nothing out. */
public final class ScanSpec implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  public @Nullable List<String> columns;
  public @Nullable String filter;
  public Parameters parameters = Parameters.NONE;
  public @Nullable Long version;

  /** If present, the scan reads what the versions after it changed, up to {@link #version}. */
  public @Nullable Long after;

  public @Nullable Long limit;

  /** A scan of all that lies in the same versions. */
  public ScanSpec whole() {
    ScanSpec whole = new ScanSpec();
    whole.version = version;
    whole.after = after;
    return whole;
  }

  /** The same scan, of other columns. */
  public ScanSpec withColumns(@Nullable List<String> wanted) {
    ScanSpec other = whole();
    other.columns = wanted;
    other.filter = filter;
    other.parameters = parameters;
    other.limit = limit;
    return other;
  }

  @Override
  public void writeTo(Fields json) {
    json.put("columns", columns)
        .put("filter", filter)
        .put("parameters", parameters.unlessEmpty())
        .put("version", version)
        .put("after", after)
        .put("limit", limit);
  }
}
