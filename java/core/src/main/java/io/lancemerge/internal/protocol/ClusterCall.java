package io.lancemerge.internal.protocol;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** What the driver and all executors know of one call on a cluster. Immutable. */
public final class ClusterCall implements JsonWritable, Serializable {
  private static final long serialVersionUID = 1L;

  private final String schema;
  private final WriteOptions options;
  private final @Nullable MergeSpec merge;
  private final boolean dryRun;
  private final boolean overwrite;

  private ClusterCall(
      String schema,
      WriteOptions options,
      @Nullable MergeSpec merge,
      boolean dryRun,
      boolean overwrite) {
    this.schema = schema;
    this.options = options.copy();
    this.merge = merge;
    this.dryRun = dryRun;
    this.overwrite = overwrite;
  }

  /** A merge of a source that has this encoded schema. */
  public static ClusterCall merge(
      String schema, WriteOptions options, MergeSpec merge, boolean dryRun) {
    return new ClusterCall(schema, options, merge.copy(), dryRun, false);
  }

  /** An insert of a source that has this encoded schema. */
  public static ClusterCall insert(String schema, WriteOptions options, boolean overwrite) {
    return new ClusterCall(schema, options, null, false, overwrite);
  }

  /** Whether it only counts. */
  public boolean isDryRun() {
    return dryRun;
  }

  /** False for an insert. */
  public boolean isMerge() {
    return merge != null;
  }

  /** A copy of the options. */
  public WriteOptions options() {
    return options.copy();
  }

  /** This call with other options. */
  public ClusterCall withOptions(WriteOptions changed) {
    return new ClusterCall(schema, changed, merge, dryRun, overwrite);
  }

  @Override
  public void writeTo(Fields json) {
    json.put("schema", schema)
        .put("options", options)
        .put("merge", merge)
        .put("dryRun", dryRun)
        .put("overwrite", overwrite);
  }
}
