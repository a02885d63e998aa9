package io.lancemerge.internal;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.util.Base64;
import java.util.List;
import org.apache.arrow.vector.ipc.ReadChannel;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Schemas as the protocol carries them: an Arrow IPC message in Base64. */
public final class Schemas {
  /**
   * Arrow Java walks fields recursively, so a schema that could overflow the stack is refused here.
   * The engine applies the lower, documented limit.
   */
  static final int MAX_SAFE_DEPTH = 128;

  private Schemas() {}

  /** Encodes a schema. */
  public static String encode(Schema schema) {
    checkDepth(schema.getFields());
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      MessageSerializer.serialize(new WriteChannel(Channels.newChannel(bytes)), schema);
    } catch (IOException e) {
      // Only an interrupt makes a channel over memory fail.
      throw Failures.interrupted(e);
    }
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }

  /** Decodes a schema. */
  public static Schema decode(String encoded) {
    ByteArrayInputStream bytes = new ByteArrayInputStream(Base64.getDecoder().decode(encoded));
    try {
      return MessageSerializer.deserializeSchema(new ReadChannel(Channels.newChannel(bytes)));
    } catch (IOException e) {
      throw Thread.currentThread().isInterrupted()
          ? Failures.interrupted(e)
          : new UncheckedIOException(e);
    }
  }

  private static void checkDepth(List<Field> columns) {
    for (Field column : columns) {
      if (isDeeper(column, MAX_SAFE_DEPTH)) {
        throw Arguments.invalid("Column '" + column.getName() + "' is nested too deeply");
      }
    }
  }

  private static boolean isDeeper(Field field, int levels) {
    for (Field child : field.getChildren()) {
      if (levels == 1 || isDeeper(child, levels - 1)) {
        return true;
      }
    }
    return false;
  }
}
