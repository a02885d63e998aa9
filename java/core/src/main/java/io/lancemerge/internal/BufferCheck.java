package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.BaseLargeVariableWidthVector;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.ExtensionTypeVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.Types;
import org.apache.arrow.vector.types.UnionMode;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Refuses a vector whose buffers are smaller than its type, its length and its last offset imply.
 *
 * <p>The C data interface carries no buffer sizes, so the engine derives them in just that way and
 * has to trust the result. Within those bytes it validates the contents itself: every offset, view,
 * type id, dictionary index and child's length. So this check reads at most one number per buffer.
 *
 * <p>Types are told apart by their ids, since older versions of Arrow lack some of the classes.
 */
final class BufferCheck {
  private static final int VIEW_BYTES = 16;

  private final String column;
  private final String path;
  private final Field field;
  private final FieldVector vector;
  private final DictionaryProvider dictionaries;
  private final long length;

  private BufferCheck(
      String column,
      String path,
      Field field,
      FieldVector vector,
      DictionaryProvider dictionaries) {
    this.column = column;
    this.path = path;
    this.field = field;
    this.vector = vector;
    this.dictionaries = dictionaries;
    this.length = vector.getValueCount();
  }

  /** Checks a column at every depth, against a field that has passed {@link FieldCheck}. */
  static void run(Field field, FieldVector vector, DictionaryProvider dictionaries) {
    new BufferCheck(field.getName(), "", field, vector, dictionaries).check();
  }

  private void check() {
    if (length < 0) {
      throw invalid("its length is " + length);
    }
    checkChildren();
    checkDictionary();
    if (length > 0) {
      checkBuffers(FieldCheck.storageType(field));
    }
  }

  private void checkChildren() {
    List<Field> fields = field.getChildren();
    List<FieldVector> children = vector.getChildrenFromFields();
    if (children.isEmpty() && !FieldCheck.storageType(field).isComplex()) {
      return;
    }
    if (children.size() != fields.size()) {
      throw invalid("it has " + children.size() + " children, but its field has " + fields.size());
    }
    for (int i = 0; i < children.size(); i++) {
      checkPart("child '" + fields.get(i).getName() + "'", fields.get(i), children.get(i));
    }
  }

  /**
   * Arrow exports the dictionary that a child's vector names, as the type that its parent names.
   */
  private void checkDictionary() {
    if (!Objects.equals(field.getDictionary(), vector.getField().getDictionary())) {
      throw invalid("its vector and its field name different dictionaries");
    }
    if (field.getDictionary() != null) {
      FieldVector values = dictionaries.lookup(field.getDictionary().getId()).getVector();
      checkPart("dictionary", values.getField(), values);
    }
  }

  private void checkPart(String name, Field partField, FieldVector part) {
    String partPath = name + (path.isEmpty() ? "" : " of the " + path);
    new BufferCheck(column, partPath, partField, part, dictionaries).check();
  }

  private void checkBuffers(ArrowType type) {
    List<ArrowBuf> buffers = exportedBuffers();
    switch (type.getTypeID()) {
      case Null:
      case RunEndEncoded:
        return;
      case Union:
        checkUnion((ArrowType.Union) type, buffers);
        return;
      default:
        require(buffers, 0, "validity", (length + 7) / 8);
    }
    switch (type.getTypeID()) {
      case Struct:
      case FixedSizeList:
        break;
      case Bool:
        require(buffers, 1, "data", (length + 7) / 8);
        break;
      case Utf8:
      case Binary:
        checkVariableWidth(type, buffers, Integer.BYTES);
        break;
      case LargeUtf8:
      case LargeBinary:
        checkVariableWidth(type, buffers, Long.BYTES);
        break;
      case Utf8View:
      case BinaryView:
        checkViews(buffers);
        break;
      case List:
      case Map:
        requireOffsets(buffers, Integer.BYTES);
        break;
      case LargeList:
        requireOffsets(buffers, Long.BYTES);
        break;
      case ListView:
        requireOffsetsAndSizes(buffers, Integer.BYTES);
        break;
      case LargeListView:
        requireOffsetsAndSizes(buffers, Long.BYTES);
        break;
      default:
        checkFixedWidth(type, buffers);
    }
  }

  /** The buffers in the order in which the engine will see them, whatever the vector's class. */
  private List<ArrowBuf> exportedBuffers() {
    // To list these vectors' buffers Arrow reads the last offset, unchecked if the application has
    // switched bounds checks off. Arrow 19 would also pad the offsets with zeros.
    if (classOffsetWidth() > 0) {
      require(storageVector().getOffsetBuffer(), "offset", (length + 1) * classOffsetWidth());
    }
    return vector.getFieldBuffers();
  }

  /** The bytes of an offset in a text or binary vector of this class, and 0 for any other. */
  private int classOffsetWidth() {
    ValueVector storage = storageVector();
    if (storage instanceof BaseVariableWidthVector) {
      return Integer.BYTES;
    }
    return storage instanceof BaseLargeVariableWidthVector ? Long.BYTES : 0;
  }

  private ValueVector storageVector() {
    ValueVector storage = vector;
    while (storage instanceof ExtensionTypeVector) {
      storage = ((ExtensionTypeVector<?>) storage).getUnderlyingVector();
    }
    return storage;
  }

  private void checkVariableWidth(ArrowType type, List<ArrowBuf> buffers, int width) {
    if (classOffsetWidth() > 0 && classOffsetWidth() != width) {
      throw wrongClass(type);
    }
    ArrowBuf offsets = requireOffsets(buffers, width);
    long last =
        width == Long.BYTES ? offsets.getLong(length * width) : offsets.getInt(length * width);
    long bytes = require(buffers, 2, "data", 0).capacity();
    if (last < 0 || last > bytes) {
      throw invalid("its last offset is " + last + ", but its data buffer has " + bytes + " bytes");
    }
  }

  private void checkFixedWidth(ArrowType type, List<ArrowBuf> buffers) {
    int width = width(type);
    ValueVector storage = storageVector();
    if (storage instanceof BaseFixedWidthVector
        && ((BaseFixedWidthVector) storage).getTypeWidth() != width) {
      throw wrongClass(type);
    }
    require(buffers, 1, "data", length * width);
  }

  private int width(ArrowType type) {
    switch (type.getTypeID()) {
      case Int:
        return ((ArrowType.Int) type).getBitWidth() / 8;
      case FloatingPoint:
        // HALF, SINGLE, DOUBLE
        return 2 << ((ArrowType.FloatingPoint) type).getPrecision().getFlatbufID();
      case Decimal:
        return ((ArrowType.Decimal) type).getBitWidth() / 8;
      case FixedSizeBinary:
        return ((ArrowType.FixedSizeBinary) type).getByteWidth();
      case Date:
        return ((ArrowType.Date) type).getUnit() == DateUnit.DAY ? 4 : 8;
      case Time:
        TimeUnit unit = ((ArrowType.Time) type).getUnit();
        return unit == TimeUnit.SECOND || unit == TimeUnit.MILLISECOND ? 4 : 8;
      case Timestamp:
      case Duration:
        return 8;
      case Interval:
        // YEAR_MONTH, DAY_TIME, MONTH_DAY_NANO
        return 4 << ((ArrowType.Interval) type).getUnit().getFlatbufID();
      default:
        throw invalid("this library does not know the type " + type);
    }
  }

  /** Only a view vector itself, not one that wraps it, exports the sizes of its data buffers. */
  private void checkViews(List<ArrowBuf> buffers) {
    require(buffers, 1, "view", length * VIEW_BYTES);
    Types.MinorType kind = vector.getMinorType();
    if (buffers.size() > 2
        && kind != Types.MinorType.VIEWVARCHAR
        && kind != Types.MinorType.VIEWVARBINARY) {
      throw invalid("Arrow cannot export views from a " + vector.getClass().getSimpleName());
    }
    for (int i = 2; i < buffers.size(); i++) {
      require(buffers, i, "data", 0);
    }
  }

  private void checkUnion(ArrowType.Union type, List<ArrowBuf> buffers) {
    require(buffers, 0, "type", length);
    if (type.getMode() == UnionMode.Dense) {
      require(buffers, 1, "offset", length * Integer.BYTES);
    }
  }

  private ArrowBuf requireOffsets(List<ArrowBuf> buffers, int width) {
    return require(buffers, 1, "offset", (length + 1) * width);
  }

  private void requireOffsetsAndSizes(List<ArrowBuf> buffers, int width) {
    require(buffers, 1, "offset", length * width);
    require(buffers, 2, "size", length * width);
  }

  private ArrowBuf require(List<ArrowBuf> buffers, int index, String name, long bytes) {
    if (index >= buffers.size() || buffers.get(index) == null) {
      throw invalid("it has no " + name + " buffer");
    }
    return require(buffers.get(index), name, bytes);
  }

  private ArrowBuf require(ArrowBuf buffer, String name, long bytes) {
    if (buffer.capacity() < bytes) {
      throw invalid(
          ("its " + name + " buffer has " + buffer.capacity() + " bytes")
              + (", but " + length + " values need " + bytes));
    }
    if (buffer.capacity() > 0 && buffer.refCnt() <= 0) {
      throw invalid("its " + name + " buffer has been freed");
    }
    return buffer;
  }

  private InvalidInputException wrongClass(ArrowType type) {
    return invalid("its " + storageVector().getClass().getSimpleName() + " cannot hold " + type);
  }

  private InvalidInputException invalid(String problem) {
    return Arguments.invalid(
        ("Column '" + column + "' is not valid Arrow data")
            + (path.isEmpty() ? ": " : " in the " + path + ": ")
            + problem);
  }
}
