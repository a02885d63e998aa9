package io.lancemerge.conformance.property;

import java.util.Map;

/** A call that changes a table, in terms that both the library and the oracle understand. */
sealed interface Change permits Merge, Statement {
  /** The builder's options, by method name. */
  Map<String, Object> options();

  /** The speed-ups that are forced on or off. */
  Map<String, Boolean> tuning();

  default boolean enabled(String option) {
    return Boolean.TRUE.equals(options().get(option));
  }
}
