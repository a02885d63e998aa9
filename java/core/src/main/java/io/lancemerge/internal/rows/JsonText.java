package io.lancemerge.internal.rows;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.TreeNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalAmount;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The text of a JSON column, from Java values and back. */
final class JsonText {
  private static final JsonFactory FACTORY = new JsonFactory();

  private JsonText() {}

  /** Text is taken to be JSON already, which the engine checks. */
  static String print(Object value, RowClasses classes) {
    if (value instanceof CharSequence) {
      return value.toString();
    }
    StringWriter text = new StringWriter();
    try (JsonGenerator out = FACTORY.createGenerator(text)) {
      write(out, value, classes, 0);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }

  /** Parses into maps, lists and scalars for {@code Object}, or else into a Jackson tree. */
  static @Nullable Object parse(String text, Class<?> type) {
    try {
      return Parser.MAPPER.readValue(text, type);
    } catch (JsonProcessingException e) {
      throw new Unfit("it is not such JSON: " + e.getOriginalMessage());
    }
  }

  private static void write(
      JsonGenerator out, @Nullable Object given, RowClasses classes, int depth) throws IOException {
    Containers.checkDepth(depth);
    Object value = Containers.unwrap(given);
    if (value == null || value instanceof Boolean || value instanceof byte[]) {
      out.writeObject(value);
    } else if (value instanceof Number) {
      BigDecimal finite = Numbers.toBigDecimal(value);
      out.writeNumber(value instanceof BigDecimal ? finite.toString() : value.toString());
    } else if (value instanceof TemporalAccessor || value instanceof TemporalAmount) {
      out.writeString(value.toString());
    } else if (value instanceof java.util.Date) {
      boolean isDay = value instanceof java.sql.Date;
      out.writeString((isDay ? value : Times.toInstant(value)).toString());
    } else if (value instanceof TreeNode) {
      out.writeRawValue(value.toString());
    } else if (value instanceof Map) {
      out.writeStartObject();
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
        out.writeFieldName(keyText(entry.getKey()));
        write(out, entry.getValue(), classes, depth + 1);
      }
      out.writeEndObject();
    } else if (Containers.isList(value)) {
      out.writeStartArray();
      for (Object item : Containers.items(value)) {
        write(out, item, classes, depth + 1);
      }
      out.writeEndArray();
    } else if (NaturalTypes.of(value.getClass()) != null) {
      out.writeString(Scalars.toText(value));
    } else {
      out.writeStartObject();
      for (Property property : classes.ofValue(value).properties) {
        out.writeFieldName(property.name);
        write(out, property.get(value), classes, depth + 1);
      }
      out.writeEndObject();
    }
  }

  private static String keyText(@Nullable Object key) {
    if (key == null || NaturalTypes.of(key.getClass()) == null || key instanceof byte[]) {
      throw new Unfit("it has a key that is not text or a number");
    }
    return key instanceof Enum ? Scalars.toText(key) : key.toString();
  }

  /** Set up at the first use, since that is slow. */
  private static final class Parser {
    static final ObjectMapper MAPPER = new ObjectMapper();
  }
}
