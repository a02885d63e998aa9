package io.lancemerge.internal;

import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundOutcome;

/** Runs the rounds of a call that is spread over many processes. */
@FunctionalInterface
public interface Cluster {
  /**
   * Runs one round, on a new thread that is interrupted if the call is cancelled.
   *
   * @param outcome receives the result of every task that is known, also if this method throws
   */
  void run(Round round, RoundOutcome outcome) throws Exception;
}
