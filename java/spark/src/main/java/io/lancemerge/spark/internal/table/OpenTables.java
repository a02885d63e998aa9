package io.lancemerge.spark.internal.table;

import io.lancemerge.internal.TableHandle;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * Keeps the handles that were used last. One that has to go is closed when its last user is done.
 */
public final class OpenTables {
  private final Map<Object, Shared> recent = new LinkedHashMap<>(16, 0.75f, true);
  private final int capacity;

  OpenTables(int capacity) {
    this.capacity = capacity;
  }

  Lease lease(Object key, Supplier<TableHandle> open) {
    synchronized (this) {
      Shared known = recent.get(key);
      if (known != null) {
        return new Lease(known);
      }
    }
    // A slow store must not hold up the users of other tables.
    Shared opened = new Shared(open.get());
    synchronized (this) {
      forget(key);
      recent.put(key, opened);
      if (recent.size() > capacity) {
        forget(recent.keySet().iterator().next());
      }
      return new Lease(opened);
    }
  }

  synchronized void forget(Object key) {
    Shared known = recent.remove(key);
    if (known != null) {
      known.release();
    }
  }

  private static final class Shared {
    private final TableHandle handle;

    /** Its place among the recent ones counts as one. */
    private final AtomicInteger users = new AtomicInteger(1);

    Shared(TableHandle handle) {
      this.handle = handle;
    }

    void release() {
      if (users.decrementAndGet() == 0) {
        handle.close();
      }
    }
  }

  /** The use of a handle, which must be closed once. */
  public static final class Lease implements AutoCloseable {
    private final Shared shared;

    private Lease(Shared shared) {
      this.shared = shared;
      shared.users.incrementAndGet();
    }

    /** It stays open as long as the lease. */
    public TableHandle handle() {
      return shared.handle;
    }

    @Override
    public void close() {
      shared.release();
    }
  }
}
