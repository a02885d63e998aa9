package io.lancemerge;

import java.time.Instant;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * One version of a table, and what made it. Immutable.
 *
 * @see LanceTable#history()
 */
public final class Commit {
  private final long version;
  private final Instant timestamp;
  private final String operation;
  private final Map<String, String> properties;

  Commit(long version, Instant timestamp, String operation, Map<String, String> properties) {
    this.version = version;
    this.timestamp = timestamp;
    this.operation = operation;
    this.properties = Collections.unmodifiableMap(new TreeMap<>(properties));
  }

  /** The version's number. */
  public long version() {
    return version;
  }

  /** When it was committed, by its writer's clock. */
  public Instant timestamp() {
    return timestamp;
  }

  /**
   * What made it, such as {@code MERGE}, {@code INSERT}, {@code OVERWRITE}, {@code DELETE}, {@code
   * UPDATE}, {@code RESTORE}, {@code COMPACT} or {@code INDEX}. It is {@code UNKNOWN} if the
   * version has no record of that. Later releases may add names.
   */
  public String operation() {
    return operation;
  }

  /**
   * What its writer stored with it, in the order of the names. This library stores its row counts
   * as {@code lance-merge.inserted}, {@code lance-merge.updated} and {@code lance-merge.deleted}.
   *
   * @see WriteBuilder#commitProperties(Map)
   */
  public Map<String, String> properties() {
    return properties;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    if (!(other instanceof Commit)) {
      return false;
    }
    Commit that = (Commit) other;
    return version == that.version
        && timestamp.equals(that.timestamp)
        && operation.equals(that.operation)
        && properties.equals(that.properties);
  }

  @Override
  public int hashCode() {
    return Objects.hash(version, timestamp, operation, properties);
  }

  @Override
  public String toString() {
    return "version " + version + " at " + timestamp + ": " + operation + " " + properties;
  }
}
