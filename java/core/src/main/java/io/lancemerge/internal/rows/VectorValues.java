package io.lancemerge.internal.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.InvalidInputException;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseIntVector;
import org.apache.arrow.vector.ExtensionTypeVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.FloatingPointVector;
import org.apache.arrow.vector.UInt8Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.jspecify.annotations.Nullable;

/** Reads the vectors of one batch as plain Java values. */
final class VectorValues {
  private static final long MILLIS_PER_DAY = 86_400_000;

  private final DictionaryProvider dictionaries;

  VectorValues(DictionaryProvider dictionaries) {
    this.dictionaries = dictionaries;
  }

  /** Gives the value at an index. */
  IntFunction<@Nullable Object> of(FieldVector vector) {
    FieldVector storage =
        vector instanceof ExtensionTypeVector
            ? (FieldVector) ((ExtensionTypeVector<?>) vector).getUnderlyingVector()
            : vector;
    IntFunction<?> present =
        Columns.is(vector.getField(), Columns.UUID)
            ? index -> Scalars.toUuid(storage.getObject(index))
            : present(storage);
    return index -> {
      try {
        return storage.isNull(index) ? null : present.apply(index);
      } catch (DateTimeException | ArithmeticException e) {
        throw new InvalidInputException(
            "Column '" + vector.getName() + "' has a value that java.time cannot hold", e);
      }
    };
  }

  /** Gives the values of several vectors by their names. */
  IntFunction<Map<String, @Nullable Object>> byName(List<FieldVector> vectors) {
    Map<String, IntFunction<@Nullable Object>> children = new LinkedHashMap<>();
    vectors.forEach(vector -> children.put(vector.getName(), of(vector)));
    return index -> {
      Map<String, @Nullable Object> values = new LinkedHashMap<>();
      children.forEach((name, child) -> values.put(name, child.apply(index)));
      return values;
    };
  }

  private IntFunction<?> present(FieldVector vector) {
    DictionaryEncoding encoding = vector.getField().getDictionary();
    if (encoding != null) {
      IntFunction<@Nullable Object> values = of(dictionaries.lookup(encoding.getId()).getVector());
      return index -> values.apply((int) ((BaseIntVector) vector).getValueAsLong(index));
    }
    ArrowType type = vector.getField().getType();
    switch (type.getTypeID()) {
      case Int:
        return integers((BaseIntVector) vector, (ArrowType.Int) type);
      case FloatingPoint:
        return type.equals(NaturalTypes.DOUBLE)
            ? vector::getObject
            : index -> (float) ((FloatingPointVector) vector).getValueAsDouble(index);
      case Utf8:
        return index -> new String(((VarCharVector) vector).get(index), UTF_8);
      case LargeUtf8:
        return index -> vector.getObject(index).toString();
      case Date:
        long perDay = ((ArrowType.Date) type).getUnit() == DateUnit.DAY ? 1 : MILLIS_PER_DAY;
        return index -> LocalDate.ofEpochDay(Math.floorDiv(count(vector, index), perDay));
      case Time:
        TimeUnit unit = ((ArrowType.Time) type).getUnit();
        return index -> LocalTime.ofNanoOfDay(Times.of(count(vector, index), unit).toNanos());
      case Timestamp:
        return timestamps(vector, (ArrowType.Timestamp) type);
      case Struct:
        return byName(vector.getChildrenFromFields());
      case List:
      case LargeList:
      case FixedSizeList:
        return lists(vector, type);
      case Map:
        return maps(vector, starts(vector, type));
      default:
        return vector::getObject;
    }
  }

  /** An unsigned integer takes the next wider class. */
  private static IntFunction<?> integers(BaseIntVector vector, ArrowType.Int type) {
    if (type.getIsSigned()) {
      return vector::getObject;
    }
    switch (type.getBitWidth()) {
      case Byte.SIZE:
        return index -> (short) vector.getValueAsLong(index);
      case Short.SIZE:
        return index -> (int) vector.getValueAsLong(index);
      case Integer.SIZE:
        return vector::getValueAsLong;
      default:
        return ((UInt8Vector) vector)::getObjectNoOverflow;
    }
  }

  private static IntFunction<?> timestamps(FieldVector vector, ArrowType.Timestamp type) {
    return index -> {
      Instant time = Instant.EPOCH.plus(Times.of(count(vector, index), type.getUnit()));
      return type.getTimezone() == null ? LocalDateTime.ofInstant(time, ZoneOffset.UTC) : time;
    };
  }

  private static long count(FieldVector vector, long index) {
    ArrowBuf values = vector.getDataBuffer();
    return ((BaseFixedWidthVector) vector).getTypeWidth() == Long.BYTES
        ? values.getLong(index * Long.BYTES)
        : values.getInt(index * Integer.BYTES);
  }

  private IntFunction<?> lists(FieldVector vector, ArrowType type) {
    FieldVector itemVector = vector.getChildrenFromFields().get(0);
    IntFunction<@Nullable Object> items = of(itemVector);
    IntUnaryOperator starts = starts(vector, type);
    boolean isVector =
        type instanceof ArrowType.FixedSizeList && itemVector instanceof Float4Vector;
    return index -> {
      int start = starts.applyAsInt(index);
      int size = starts.applyAsInt(index + 1) - start;
      float[] floats = isVector ? floats((Float4Vector) itemVector, start, size) : null;
      if (floats != null) {
        return floats;
      }
      List<@Nullable Object> list = new ArrayList<>(size);
      for (int i = 0; i < size; i++) {
        list.add(items.apply(start + i));
      }
      return list;
    };
  }

  /** Null if one of them is NULL. */
  private static float @Nullable [] floats(Float4Vector vector, int start, int size) {
    float[] floats = new float[size];
    for (int i = 0; i < size; i++) {
      if (vector.isNull(start + i)) {
        return null;
      }
      floats[i] = vector.get(start + i);
    }
    return floats;
  }

  private IntFunction<?> maps(FieldVector vector, IntUnaryOperator starts) {
    List<FieldVector> parts = vector.getChildrenFromFields().get(0).getChildrenFromFields();
    IntFunction<@Nullable Object> keys = of(parts.get(0));
    IntFunction<@Nullable Object> values = of(parts.get(1));
    return index -> {
      Map<Object, @Nullable Object> map = new LinkedHashMap<>();
      for (int i = starts.applyAsInt(index); i < starts.applyAsInt(index + 1); i++) {
        map.put(keys.apply(i), values.apply(i));
      }
      return map;
    };
  }

  private static IntUnaryOperator starts(FieldVector lists, ArrowType type) {
    if (type instanceof ArrowType.FixedSizeList) {
      return index -> index * ((ArrowType.FixedSizeList) type).getListSize();
    }
    return type instanceof ArrowType.LargeList
        ? index -> (int) lists.getOffsetBuffer().getLong((long) index * Long.BYTES)
        : index -> lists.getOffsetBuffer().getInt((long) index * Integer.BYTES);
  }
}
