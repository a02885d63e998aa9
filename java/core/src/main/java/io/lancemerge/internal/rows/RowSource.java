package io.lancemerge.internal.rows;

import org.apache.arrow.vector.types.pojo.Schema;

/** Java's rows, for the length of one call. Each time it is opened it has the same columns. */
public interface RowSource {
  /** Reads the rows from the start, in types that suit the table's columns. */
  RowBatches open(Schema table) throws Exception;
}
