package io.lancemerge.internal;

import io.lancemerge.InvalidInputException;
import java.util.List;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;

/** Refuses a column whose field Arrow Java lets a program build, but that describes no layout. */
final class FieldCheck {
  private final String column;
  private final DictionaryProvider dictionaries;

  private FieldCheck(String column, DictionaryProvider dictionaries) {
    this.column = column;
    this.dictionaries = dictionaries;
  }

  /** Checks a column's field, its children and the fields of their dictionaries. */
  static void run(Field column, DictionaryProvider dictionaries) {
    new FieldCheck(column.getName(), dictionaries).check(column, 1);
  }

  /** The type that decides a field's layout. */
  static ArrowType storageType(Field field) {
    ArrowType type = field.getType();
    while (type instanceof ArrowType.ExtensionType) {
      type = ((ArrowType.ExtensionType) type).storageType();
    }
    return type;
  }

  private void check(Field field, int depth) {
    if (depth > Schemas.MAX_SAFE_DEPTH) {
      throw invalid("is nested too deeply, or has a dictionary that is encoded with itself");
    }
    if (field.getName() != null && field.getName().indexOf('\0') >= 0) {
      throw invalid("has a name with a NUL character, where Arrow's C interface would cut it off");
    }
    checkShape(storageType(field), field.getChildren());
    for (Field child : field.getChildren()) {
      check(child, depth + 1);
    }
    if (field.getDictionary() != null) {
      check(dictionaryField(field), depth + 1);
    }
  }

  private void checkShape(ArrowType type, List<Field> children) {
    switch (type.getTypeID()) {
      case FixedSizeBinary:
        checkSize(type, ((ArrowType.FixedSizeBinary) type).getByteWidth());
        break;
      case FixedSizeList:
        checkSize(type, ((ArrowType.FixedSizeList) type).getListSize());
        checkCount(type, children, 1);
        break;
      case List:
      case LargeList:
      case ListView:
      case LargeListView:
        checkCount(type, children, 1);
        break;
      case Map:
        checkCount(type, children, 1);
        Field entries = children.get(0);
        if (!(entries.getType() instanceof ArrowType.Struct) || entries.getChildren().size() != 2) {
          throw invalid("has a map whose entries are not structs of a key and a value");
        }
        break;
      case RunEndEncoded:
        checkCount(type, children, 2);
        break;
      default:
        break;
    }
  }

  private void checkSize(ArrowType type, int size) {
    if (size < 0) {
      throw invalid("has the type " + type + ", whose size is negative");
    }
  }

  private void checkCount(ArrowType type, List<Field> children, int count) {
    if (children.size() != count) {
      throw invalid("has a " + type + " with " + children.size() + " children, not " + count);
    }
  }

  private Field dictionaryField(Field field) {
    DictionaryEncoding encoding = field.getDictionary();
    Dictionary dictionary = dictionaries.lookup(encoding.getId());
    if (dictionary == null) {
      throw invalid(
          ("is encoded with dictionary " + encoding.getId())
              + ", which the source does not have. Pass it to Source.batches(batches,"
              + " dictionaries), or return it from the reader's lookup");
    }
    if (!(storageType(field) instanceof ArrowType.Int)) {
      throw invalid(
          ("is encoded with dictionary " + encoding.getId())
              + (", so its vector must hold integer indices, not " + field.getType()));
    }
    return dictionary.getVector().getField();
  }

  private InvalidInputException invalid(String problem) {
    return Arguments.invalid("Column '" + column + "' " + problem);
  }
}
