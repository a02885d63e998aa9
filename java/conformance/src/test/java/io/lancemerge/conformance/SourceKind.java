package io.lancemerge.conformance;

import io.lancemerge.Source;
import io.lancemerge.conformance.cases.Rows;
import io.lancemerge.conformance.cases.Types;
import java.util.List;
import java.util.Locale;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** The ways to hand rows to the library. */
public enum SourceKind {
  LIST,
  /** A list of slices of one root. */
  SLICES,
  SUPPLIER,
  ONE_SHOT,
  PARTITIONED,
  PROJECTABLE,
  PARQUET,
  ARROW_FILES,
  LANCE;

  /** Whether the rows can be given this way without changing what they mean. */
  public boolean carries(Rows rows) {
    List<Field> fields = Types.flatten(rows.schema().getFields()).toList();
    return switch (this) {
      case PARQUET -> fields.stream().allMatch(SourceKind::survivesDuckDb);
      case LANCE -> rows.names().stream().noneMatch(name -> name.matches(".*[.`].*"));
      default -> true;
    };
  }

  /** The source that reads these paths, for the kinds that are files. */
  public Source at(String... paths) {
    return switch (this) {
      case PARQUET -> Source.parquet(paths);
      case ARROW_FILES -> Source.arrowFiles(paths);
      case LANCE -> Source.lance(paths[0]);
      default -> throw new IllegalStateException(this + " is not read from a path");
    };
  }

  /** The name that a case's {@code except} list uses. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** DuckDB writes the Parquet files. The interop tests cover the other types with pyarrow's. */
  private static boolean survivesDuckDb(Field field) {
    ArrowType type = field.getType();
    return switch (type.getTypeID()) {
      case Null, Duration, FixedSizeList -> false;
      case FloatingPoint -> !type.toString().contains("HALF");
      case Decimal -> ((ArrowType.Decimal) type).getBitWidth() == 128;
      case Timestamp -> !type.toString().matches(".*NANOSECOND, (?!null).*");
      default -> true;
    };
  }
}
