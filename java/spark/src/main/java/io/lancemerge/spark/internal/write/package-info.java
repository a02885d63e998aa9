/** Runs a write as a Spark command, from the options that a user gave. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.write;

import org.jspecify.annotations.NullMarked;
