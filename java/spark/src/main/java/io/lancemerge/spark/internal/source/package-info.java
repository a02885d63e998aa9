/** The data source {@code lance-merge}. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.source;

import org.jspecify.annotations.NullMarked;
