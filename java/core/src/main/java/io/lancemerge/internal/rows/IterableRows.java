package io.lancemerge.internal.rows;

import java.lang.ref.WeakReference;
import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.arrow.util.AutoCloseables;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Records, beans or maps that an {@link Iterable} gives. One that works only once would look empty
 * on a retry, and a sync would then delete every row, so such a second pass fails.
 */
public final class IterableRows {
  private static final String ONLY_ONCE =
      "The Iterable works only once, but its rows are needed again. Its iterator() must start from"
          + " the first row each time, for example by opening the file again";

  private final Iterable<?> rows;

  /** Null for maps. */
  private final @Nullable RowClass rowClass;

  /** The last iterator that gave a row, in any call, and whether it was read to its end. */
  private volatile WeakReference<@Nullable Iterator<?>> used = new WeakReference<>(null);

  private volatile boolean usedUp;

  private IterableRows(Iterable<?> rows, @Nullable RowClass rowClass) {
    this.rows = rows;
    this.rowClass = rowClass;
  }

  /** Instances of a record or bean class. */
  public static IterableRows records(Class<?> type, Iterable<?> rows) {
    return new IterableRows(rows, RowClasses.ofRows(type));
  }

  /** Maps from column names to values. */
  public static IterableRows maps(Iterable<?> rows) {
    return new IterableRows(rows, null);
  }

  /** The number of rows, if it is known without a pass over them. */
  public @Nullable Long count() {
    return rows instanceof Collection ? Long.valueOf(((Collection<?>) rows).size()) : null;
  }

  /** The rows for one call. */
  public RowSource forCall() {
    return new Passes();
  }

  private final class Passes implements RowSource {
    private @Nullable Layout layout;
    private boolean gaveRows;

    @Override
    public RowBatches open(Schema table) throws Exception {
      Pass pass = new Pass();
      try {
        if (layout == null) {
          layout = layOut(table, pass);
        }
        return new RowBatches(layout, pass);
      } catch (Exception | Error e) {
        AutoCloseables.close(e, pass);
        throw e;
      }
    }

    private Layout layOut(Schema table, Pass pass) throws Exception {
      Layout found = Layout.of(table);
      if (rowClass != null) {
        found.declare(rowClass);
      } else if (rows instanceof Collection) {
        rows.forEach(found::observe);
      } else {
        pass.sample(found, row -> row instanceof Map ? new LinkedHashMap<>((Map<?, ?>) row) : row);
        found.open();
      }
      found.fillEmptyStructs();
      return found;
    }

    /** It asks for an iterator only when a row is wanted, and closes one that can be closed. */
    private final class Pass extends RowCursor {
      private @Nullable Iterator<?> iterator;

      @Override
      protected @Nullable Object read() {
        if (iterator == null) {
          start();
        }
        if (iterator.hasNext()) {
          return iterator.next();
        }
        usedUp = true;
        return END;
      }

      private void start() {
        iterator = rows.iterator();
        if (rows instanceof Collection) {
          return;
        }
        boolean isSame = iterator == used.get();
        if (iterator.hasNext() ? isSame && !usedUp : isSame || gaveRows) {
          throw new IllegalStateException(ONLY_ONCE);
        }
        if (iterator.hasNext()) {
          gaveRows = true;
          usedUp = false;
          used = new WeakReference<>(iterator);
        }
      }

      @Override
      public void close() throws Exception {
        if (iterator instanceof AutoCloseable) {
          ((AutoCloseable) iterator).close();
        }
      }
    }
  }
}
