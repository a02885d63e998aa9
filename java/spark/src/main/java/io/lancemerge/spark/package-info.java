/**
 * Merges and inserts Spark Datasets into Lance tables. Start at {@link
 * io.lancemerge.spark.SparkLance}.
 */
@NullMarked
package io.lancemerge.spark;

import org.jspecify.annotations.NullMarked;
