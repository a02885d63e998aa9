package io.lancemerge.conformance.cases;

import java.util.List;
import java.util.Map;

/**
 * One merge or insert, and what must come of it.
 *
 * @param keys the merge's keys, or null for an insert
 * @param calls clauses and options, for {@link Calls}
 * @param meanwhile another writer's step, to commit just before this one does; or null
 * @param maintain calls on the table, after each of which the outcome must still hold
 */
public record Step(
    Rows source,
    List<String> keys,
    List<?> calls,
    boolean dryRun,
    Step meanwhile,
    List<?> maintain,
    Outcome outcome) {

  /**
   * What a step must return and leave behind.
   *
   * @param rows the table afterwards, or null if it is unchanged
   * @param counts the result's figures by their short names
   * @param queries rows that each filter must find
   * @param error the simple name of the exception, or null
   * @param mentions parts of the exception's message
   */
  public record Outcome(
      Rows rows,
      Map<String, String> counts,
      Map<String, Rows> queries,
      String error,
      List<String> mentions) {}

  /** Whether the step calls this method of its builder. */
  boolean uses(String method) {
    return calls.stream().map(Calls::name).anyMatch(method::equals);
  }
}
