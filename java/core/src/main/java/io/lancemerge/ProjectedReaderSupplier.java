package io.lancemerge;

import java.util.List;
import org.apache.arrow.vector.ipc.ArrowReader;

/** Rows that can be read more than once, and more cheaply when fewer columns are wanted. */
@FunctionalInterface
public interface ProjectedReaderSupplier {
  /**
   * Opens a new reader of the named columns, at the first row. The library closes it.
   *
   * @throws Exception to fail the call with a {@link SourceException} that has it as its cause
   */
  ArrowReader get(List<String> columns) throws Exception;
}
