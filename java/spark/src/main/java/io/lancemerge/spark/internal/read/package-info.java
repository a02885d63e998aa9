/** Reads a table through DataSource V2. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.read;

import org.jspecify.annotations.NullMarked;
