/** Runs the engine's rounds as Spark jobs. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.cluster;

import org.jspecify.annotations.NullMarked;
