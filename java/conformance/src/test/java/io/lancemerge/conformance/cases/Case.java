package io.lancemerge.conformance.cases;

import java.util.List;

/**
 * A table and the steps to run on it.
 *
 * @param table the first rows, one fragment for each batch
 * @param fixture a table under tests/fixtures that already holds those rows, or null
 * @param except kinds of source that cannot express the case
 */
public record Case(String name, Rows table, String fixture, List<Step> steps, List<String> except) {

  @Override
  public String toString() {
    return name;
  }
}
