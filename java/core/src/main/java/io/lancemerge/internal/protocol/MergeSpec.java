package io.lancemerge.internal.protocol;

import io.lancemerge.DuplicateKeys;
import io.lancemerge.WriteMode;
import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The keys, clauses and options of a merge, as {@link io.lancemerge.MergeBuilder} describes them. A
 * null takes the engine's default. The lists must be unmodifiable, since copies share them.
 */
public final class MergeSpec implements JsonWritable, Serializable, Cloneable {
  private static final long serialVersionUID = 1L;

  public List<String> keys = List.of();
  public List<Clause> clauses = List.of();
  public @Nullable DuplicateKeys duplicateKeys;
  public @Nullable List<String> latestBy;
  public @Nullable List<String> keepColumns;
  public @Nullable Boolean nullKeysMatch;
  public @Nullable Boolean skipUnchanged;
  public @Nullable String scope;
  public @Nullable Long maxDeletedRows;
  public @Nullable Boolean useIndex;
  public @Nullable WriteMode writeMode;
  public @Nullable Boolean spillForRetry;
  public @Nullable Tuning tuning;
  public @Nullable List<String> scopeToSource;
  public Parameters parameters = Parameters.NONE;

  /** Pairs of a column and a condition. */
  public List<List<String>> unchangedWhen = List.of();

  /** A MERGE statement, which gives the keys and the first clauses. */
  public @Nullable String sql;

  /** {@code delete} or {@code update}, if the merge has no keys and its scope is a predicate. */
  public @Nullable String statement;

  /** {@code refuse} or {@code allow}: what Spark's MERGE makes of two source rows for one row. */
  public @Nullable String repeatedMatches;

  public @Nullable ByAddress byAddress;

  /** A copy that shares only immutable values with this one. */
  public MergeSpec copy() {
    try {
      return (MergeSpec) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  @Override
  public void writeTo(Fields json) {
    json.put("keys", keys)
        .put("clauses", clauses)
        .put("duplicateKeys", duplicateKeys == null ? null : duplicateKeys.name())
        .put("latestBy", latestBy)
        .put("keepColumns", keepColumns)
        .put("nullKeysMatch", nullKeysMatch)
        .put("skipUnchanged", skipUnchanged)
        .put("scope", scope)
        .put("maxDeletedRows", maxDeletedRows)
        .put("useIndex", useIndex)
        .put("writeMode", writeMode == null ? null : writeMode.name())
        .put("spillForRetry", spillForRetry)
        .put("tuning", tuning)
        .put("scopeToSource", scopeToSource)
        .put("parameters", parameters.unlessEmpty())
        .put("unchangedWhen", unchangedWhen.isEmpty() ? null : unchangedWhen)
        .put("sql", sql)
        .put("statement", statement)
        .put("repeatedMatches", repeatedMatches)
        .put("byAddress", byAddress);
  }
}
