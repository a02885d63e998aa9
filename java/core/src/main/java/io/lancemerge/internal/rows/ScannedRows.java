package io.lancemerge.internal.rows;

import io.lancemerge.InvalidInputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntFunction;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Collects the rows of a scan as maps, records or beans.
 *
 * @param <T> what a row becomes
 */
public final class ScannedRows<T> {
  private final Function<Map<String, @Nullable Object>, T> make;
  private final List<T> rows = new ArrayList<>();

  private ScannedRows(Function<Map<String, @Nullable Object>, T> make) {
    this.make = make;
  }

  /** Collects maps. */
  public static ScannedRows<Map<String, @Nullable Object>> maps() {
    return new ScannedRows<>(Function.identity());
  }

  /** Collects instances of a record or bean class. */
  public static <T> ScannedRows<T> of(Class<T> type) {
    Instances instances = new Instances(RowClasses.ofRows(type), new Casts());
    return new ScannedRows<>(row -> type.cast(instances.make(row)));
  }

  /** The columns that fill a class, which must have one for each property that can be set. */
  public static List<String> columnsOf(Class<?> type, Schema table) {
    List<String> names = new ArrayList<>();
    for (Property property : RowClasses.ofRows(type).properties) {
      if (property.setter != null || RowClass.isRecord(type)) {
        Field column = Columns.find(table.getFields(), property.name);
        if (column == null) {
          throw new InvalidInputException(
              ("The table has no column for '" + property.name + "' of " + type.getName())
                  + ". To leave it out, name the others in columns(...)",
              null);
        }
        names.add(column.getName());
      }
    }
    return names;
  }

  /** Adds the rows of a batch. */
  public void add(VectorSchemaRoot batch, DictionaryProvider dictionaries) {
    IntFunction<Map<String, @Nullable Object>> values =
        new VectorValues(dictionaries).byName(batch.getFieldVectors());
    for (int row = 0; row < batch.getRowCount(); row++) {
      rows.add(make.apply(values.apply(row)));
    }
  }

  /** The rows so far. */
  public List<T> rows() {
    return rows;
  }
}
