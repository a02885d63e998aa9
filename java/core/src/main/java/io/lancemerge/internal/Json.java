package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.JsonWritable;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Writes typed messages as JSON, and reads JSON as plain values. It uses Jackson's streaming layer
 * only, because setting up an {@code ObjectMapper} would slow a JVM's first call.
 */
final class Json {
  private static final JsonFactory FACTORY = new JsonFactory();

  private Json() {}

  /** Replaces what UTF-8 cannot hold, for text that is only shown, such as an error's message. */
  static String lossy(String text) {
    return new String(text.getBytes(UTF_8), UTF_8);
  }

  /** Encodes a message for a native method: its JSON in UTF-8, and then its attachments. */
  static byte[][] encodeMessage(JsonWritable message) {
    ByteArrayOutputStream json = new ByteArrayOutputStream();
    List<byte[]> elements = new ArrayList<>();
    try (JsonGenerator out = FACTORY.createGenerator(json)) {
      write(out, message, elements);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    elements.add(0, json.toByteArray());
    return elements.toArray(new byte[0][]);
  }

  /** Decodes a message from a native method. Its attachments are not copied. */
  static JsonObject decodeMessage(byte[][] message) {
    return new JsonObject(decode(message[0]), Arrays.asList(message).subList(1, message.length));
  }

  /** Decodes a value. Whole numbers become {@code Long}. */
  static @Nullable Object decode(byte[] json) {
    try (JsonParser in = FACTORY.createParser(json)) {
      in.nextToken();
      return read(in);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void write(JsonGenerator out, @Nullable Object value, List<byte[]> attachments)
      throws IOException {
    if (value instanceof JsonWritable) {
      out.writeStartObject();
      ((JsonWritable) value).writeTo(new FieldWriter(out, attachments));
      out.writeEndObject();
    } else if (value instanceof Map) {
      out.writeStartObject();
      for (Map.Entry<?, ?> field : ((Map<?, ?>) value).entrySet()) {
        out.writeFieldName((String) field.getKey());
        write(out, field.getValue(), attachments);
      }
      out.writeEndObject();
    } else if (value instanceof List) {
      out.writeStartArray();
      for (Object item : (List<?>) value) {
        write(out, item, attachments);
      }
      out.writeEndArray();
    } else if (value instanceof String && !UTF_8.newEncoder().canEncode((String) value)) {
      throw Arguments.invalid("A name or an expression has half of a UTF-16 surrogate pair");
    } else {
      out.writeObject(value);
    }
  }

  private static @Nullable Object read(JsonParser in) throws IOException {
    switch (in.currentToken()) {
      case START_OBJECT:
        Map<String, @Nullable Object> object = new LinkedHashMap<>();
        for (String name = in.nextFieldName(); name != null; name = in.nextFieldName()) {
          in.nextToken();
          object.put(name, read(in));
        }
        return object;
      case START_ARRAY:
        List<@Nullable Object> array = new ArrayList<>();
        while (in.nextToken() != JsonToken.END_ARRAY) {
          array.add(read(in));
        }
        return array;
      case VALUE_NUMBER_INT:
        return in.getLongValue();
      case VALUE_NUMBER_FLOAT:
        return in.getDoubleValue();
      case VALUE_TRUE:
      case VALUE_FALSE:
        return in.getBooleanValue();
      case VALUE_NULL:
        return null;
      default:
        return in.getText();
    }
  }

  private static final class FieldWriter implements JsonWritable.Fields {
    private final JsonGenerator out;
    private final List<byte[]> attachments;

    FieldWriter(JsonGenerator out, List<byte[]> attachments) {
      this.out = out;
      this.attachments = attachments;
    }

    @Override
    public JsonWritable.Fields attach(byte[] bytes) {
      attachments.add(bytes);
      return this;
    }

    @Override
    public JsonWritable.Fields put(String name, @Nullable Object value) {
      if (value != null) {
        try {
          out.writeFieldName(name);
          write(out, value, attachments);
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }
      return this;
    }
  }
}
