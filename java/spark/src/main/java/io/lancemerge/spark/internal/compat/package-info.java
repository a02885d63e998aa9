/**
 * Reaches the parts of Spark and Scala whose signatures differ between their versions. Not part of
 * the API.
 */
@NullMarked
package io.lancemerge.spark.internal.compat;

import org.jspecify.annotations.NullMarked;
