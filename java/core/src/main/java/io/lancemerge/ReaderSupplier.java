package io.lancemerge;

import org.apache.arrow.vector.ipc.ArrowReader;

/** Rows that can be read more than once, such as the result of a query. */
@FunctionalInterface
public interface ReaderSupplier {
  /**
   * Opens a new reader at the first row. The library closes it.
   *
   * @throws Exception to fail the call with a {@link SourceException} that has it as its cause
   */
  ArrowReader get() throws Exception;
}
