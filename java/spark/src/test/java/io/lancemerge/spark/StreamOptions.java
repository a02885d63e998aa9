package io.lancemerge.spark;

import io.lancemerge.spark.internal.compat.Scala;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.DataStreamWriter;

/** Lets tests that are compiled for Spark 4 run on 3.5, where this method has another signature. */
final class StreamOptions {
  private StreamOptions() {}

  static DataStreamWriter<Row> option(DataStreamWriter<Row> writer, String name, String value) {
    return Scala.call(writer, "option", name, value);
  }
}
