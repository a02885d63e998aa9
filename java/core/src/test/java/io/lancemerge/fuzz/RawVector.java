package io.lancemerge.fuzz;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * A vector as plain bytes, which a test may damage in ways that Arrow's setters would repair. It
 * starts valid, and no buffer has a byte to spare.
 */
public final class RawVector {
  private static final byte[] TEXT = "longer than a view".getBytes(UTF_8);

  public final Field field;
  public final List<byte[]> buffers = new ArrayList<>();
  public int length;

  private final List<RawVector> children = new ArrayList<>();

  public RawVector(Field field, int length) {
    this.field = field;
    this.length = length;
    ArrowType type = field.getType();
    String kind = type.getTypeID().name();
    int width = kind.startsWith("Large") ? Long.BYTES : Integer.BYTES;
    int childLength = length;
    if (!List.of("Null", "Union", "RunEndEncoded").contains(kind)) {
      buffers.add(numbers((length + 7) / 8, 1, i -> -1));
    }
    switch (kind.replace("Large", "")) {
      case "Null", "Struct", "RunEndEncoded" -> {}
      case "Bool" -> buffers.add(numbers((length + 7) / 8, 1, i -> 0x55));
      case "Utf8", "Binary" -> {
        buffers.add(numbers(length + 1, width, i -> (long) i * TEXT.length));
        buffers.add(numbers(length * TEXT.length, 1, i -> TEXT[i % TEXT.length]));
      }
      case "Utf8View", "BinaryView" -> {
        int prefix = ByteBuffer.wrap(TEXT).order(LITTLE_ENDIAN).getInt();
        long[] view = {TEXT.length, prefix, 0, 0};
        buffers.add(numbers(length * view.length, Integer.BYTES, i -> view[i % view.length]));
        buffers.add(TEXT.clone());
      }
      case "List", "Map" -> buffers.add(numbers(length + 1, width, i -> i));
      case "ListView" -> {
        buffers.add(numbers(length, width, i -> i));
        buffers.add(numbers(length, width, i -> 1));
      }
      case "FixedSizeList" -> childLength *= ((ArrowType.FixedSizeList) type).getListSize();
      case "Union" -> {
        ArrowType.Union union = (ArrowType.Union) type;
        buffers.add(numbers(length, 1, i -> union.getTypeIds()[0]));
        if (union.getMode() == UnionMode.Dense) {
          buffers.add(numbers(length, width, i -> i));
        }
      }
      // Zero is also an index into any dictionary.
      default -> buffers.add(new byte[length * typeWidth()]);
    }
    for (Field child : field.getChildren()) {
      children.add(new RawVector(child, childLength));
    }
    if (kind.equals("RunEndEncoded")) {
      children.get(0).buffers.set(1, numbers(length, Integer.BYTES, i -> i + 1));
    }
  }

  /** Little-endian numbers of a width in bytes. */
  public static byte[] numbers(int count, int width, IntToLongFunction value) {
    byte[] bytes = new byte[count * width];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (value.applyAsLong(i / width) >> (i % width * 8));
    }
    return bytes;
  }

  private int typeWidth() {
    try (BufferAllocator allocator = new RootAllocator();
        FieldVector vector = field.createVector(allocator)) {
      return ((BaseFixedWidthVector) vector).getTypeWidth();
    }
  }

  /** This vector and those below it. */
  public Stream<RawVector> tree() {
    return Stream.concat(Stream.of(this), children.stream().flatMap(RawVector::tree));
  }

  /** The positions of the buffers whose numbers must lie within another buffer or vector. */
  public List<Integer> pointerBuffers() {
    if (field.getDictionary() != null || field.getName().equals("run_ends")) {
      return List.of(1);
    }
    return switch (field.getType().getTypeID().name().replace("Large", "")) {
      case "Utf8", "Binary", "Utf8View", "BinaryView", "List", "Map" -> List.of(1);
      case "ListView" -> List.of(1, 2);
      case "Union" -> IntStream.range(0, buffers.size()).boxed().toList();
      default -> List.of();
    };
  }

  public void resize(int buffer, int bytes) {
    buffers.set(buffer, Arrays.copyOf(buffers.get(buffer), bytes));
  }

  /** Overwrites the number of this width that starts at a byte. */
  public void overwrite(int buffer, int at, int width, long value) {
    System.arraycopy(numbers(1, width, i -> value), 0, buffers.get(buffer), at, width);
  }

  /** Gives the buffers to a vector of this field, as Arrow's readers do. */
  void loadInto(FieldVector vector, BufferAllocator allocator) {
    List<ArrowBuf> loaded = new ArrayList<>();
    try {
      for (byte[] bytes : buffers) {
        // The allocator rounds sizes up, and a slice has the exact one.
        ArrowBuf buffer = allocator.buffer(bytes.length + 1);
        buffer.setBytes(0, bytes);
        loaded.add(buffer.slice(0, bytes.length));
      }
      vector.loadFieldBuffers(new ArrowFieldNode(length, 0), loaded);
    } finally {
      loaded.forEach(ArrowBuf::close);
    }
    for (int i = 0; i < children.size(); i++) {
      children.get(i).loadInto(vector.getChildrenFromFields().get(i), allocator);
    }
  }
}
