/** Turns Spark's MERGE, UPDATE and DELETE into merges of the engine. Not part of the API. */
@NullMarked
package io.lancemerge.spark.internal.sql;

import org.jspecify.annotations.NullMarked;
