/** A table's place, and its types as Spark has them. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.table;

import org.jspecify.annotations.NullMarked;
