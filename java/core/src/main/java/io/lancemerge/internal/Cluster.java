package io.lancemerge.internal;

import java.util.List;

/** Runs the rounds of a call that is spread over many processes. */
@FunctionalInterface
public interface Cluster {
  /**
   * Answers a {@code round} event, on a new thread that is interrupted if the call is cancelled.
   *
   * @param parts receives one part for each partition, in order
   * @param discarded receives every other part that was written, also if this method throws
   * @return the number of target rows whose keys were read
   */
  long run(Message round, List<String> parts, List<String> discarded) throws Exception;
}
