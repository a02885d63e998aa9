package io.lancemerge.stores;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.Source;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** A table that counts how often each id was merged, so that a lost or repeated commit shows. */
final class Counts {
  static final Schema SCHEMA = new Schema(List.of(bigint("id"), bigint("n")));

  record Count(long id, long n) {}

  private Counts() {}

  private static Field bigint(String name) {
    return Field.nullable(name, new ArrowType.Int(64, true));
  }

  static Source ones(long... ids) {
    return Source.records(
        Count.class, LongStream.of(ids).mapToObj(id -> new Count(id, 1)).toList());
  }

  static MergeInsertBuilder adding(LanceTable table) {
    return table
        .mergeInsert("id")
        .whenMatchedUpdate(Map.of("n", "target.n + source.n"))
        .whenNotMatchedInsertAll();
  }

  /** It fails if an id is there twice. */
  static Map<Long, Long> of(LanceTable table) {
    return table.scan().toList(Count.class).stream().collect(Collectors.toMap(Count::id, Count::n));
  }

  static String trace(Throwable failure) {
    StringWriter text = new StringWriter();
    failure.printStackTrace(new PrintWriter(text));
    return text.toString();
  }

  /** The copy that an executor would get. */
  static <T> T shipped(T value, Class<T> type) throws IOException, ClassNotFoundException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(value);
    }
    return type.cast(
        new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject());
  }
}
