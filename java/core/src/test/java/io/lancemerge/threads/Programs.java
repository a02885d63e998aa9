package io.lancemerge.threads;

import io.lancemerge.LanceTable;
import java.io.File;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.ObjLongConsumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;

/**
 * The programs of {@link ThreadsTest}. Each takes a folder. None calls the library on the main
 * thread, so the thread that loads it always ends.
 */
final class Programs {
  /** A thread's stack and identity are free for the next one a moment after {@code join}. */
  private static final long REUSE_MILLIS = 20;

  private Programs() {}

  private static <T> T onNewThread(Callable<T> work) throws Exception {
    FutureTask<T> task = new FutureTask<>(work);
    Thread thread = new Thread(task);
    thread.start();
    thread.join();
    Thread.sleep(REUSE_MILLIS);
    return task.get();
  }

  private static Callable<Object> upsert(String uri, long first, int rows) {
    return Executors.callable(() -> Application.upsert(uri, first, rows));
  }

  private static void printRows(String uri) throws Exception {
    // The handle is left to the cleaner, which frees it on yet another thread.
    System.out.println("rows: " + onNewThread(() -> LanceTable.open(uri).countRows()));
    System.gc();
  }

  /** Makes each call on a thread of its own. */
  public static final class EachCallerEnds {
    private EachCallerEnds() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      for (int id = 0; id < 8; id++) {
        onNewThread(upsert(uri, id, 1));
        printRows(uri);
      }
    }
  }

  /** Lets a pool lose all its threads between bursts of calls. */
  public static final class PoolShrinksAndGrows {
    private PoolShrinksAndGrows() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      ThreadPoolExecutor pool =
          new ThreadPoolExecutor(0, 8, 1, TimeUnit.MILLISECONDS, new SynchronousQueue<>());
      int id = 0;
      for (int threads : new int[] {1, 4, 2, 6, 1}) {
        List<Callable<Object>> burst = new ArrayList<>();
        while (burst.size() < threads) {
          burst.add(upsert(uri, id++, 1));
        }
        for (Future<Object> call : pool.invokeAll(burst)) {
          call.get();
        }
        do {
          Thread.sleep(REUSE_MILLIS);
        } while (pool.getPoolSize() > 0);
      }
      printRows(uri);
    }
  }

  /** Opens a scan, reads each batch and closes it, all on different threads. */
  public static final class ScanChangesThreads {
    private ScanChangesThreads() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      for (int fragment = 0; fragment < 4; fragment++) {
        onNewThread(upsert(uri, fragment * 10_000, 10_000));
      }
      try (BufferAllocator allocator = new RootAllocator()) {
        LanceTable table = onNewThread(() -> LanceTable.open(uri));
        ArrowReader scan = onNewThread(() -> table.scan().execute(allocator));
        onNewThread(Executors.callable(table::close));
        long rows = 0;
        while (onNewThread(scan::loadNextBatch)) {
          rows += scan.getVectorSchemaRoot().getRowCount();
        }
        onNewThread(() -> close(scan));
        System.out.println("rows: " + rows);
      }
    }
  }

  private static Object close(AutoCloseable resource) throws Exception {
    resource.close();
    return resource;
  }

  /** Closes scans while another thread reads them. */
  public static final class ScanIsClosedWhileRead {
    private ScanIsClosedWhileRead() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      onNewThread(upsert(uri, 0, 50_000));
      LanceTable table = onNewThread(() -> LanceTable.open(uri));
      try (BufferAllocator allocator = new RootAllocator()) {
        for (int round = 0; round < 20; round++) {
          ArrowReader scan = onNewThread(() -> table.scan().execute(allocator));
          CountDownLatch reading = new CountDownLatch(1);
          FutureTask<String> reader = new FutureTask<>(() -> readUntilClosed(scan, reading));
          new Thread(reader).start();
          reading.await();
          onNewThread(() -> close(scan));
          System.out.println(reader.get());
        }
      }
    }

    private static String readUntilClosed(ArrowReader scan, CountDownLatch reading)
        throws Exception {
      reading.countDown();
      try {
        while (true) {
          if (!scan.loadNextBatch()) {
            Thread.sleep(1);
          }
        }
      } catch (IllegalStateException e) {
        return e.getMessage();
      }
    }
  }

  /**
   * Deploys the application again and again, in class loaders that define the classes whose names
   * start with one of the prefixes in the property {@code own}, and counts those that are
   * collected.
   */
  public static final class Redeploys {
    private Redeploys() {}

    public static void main(String[] args) throws Exception {
      String uri = args[0] + "/table.lance";
      List<String> own = List.of(System.getProperty("own").split(","));
      List<Reference<ClassLoader>> dropped = new ArrayList<>();
      for (int round = 0; round < 3; round++) {
        long id = 2L * round;
        dropped.add(onNewThread(() -> deploy(own, uri, id)));
        System.gc();
        onNewThread(upsert(uri, id + 1, 1));
      }
      printRows(uri);
      System.out.println("collected: " + dropped.stream().filter(r -> r.get() == null).count());
    }

    @SuppressWarnings("unchecked")
    private static Reference<ClassLoader> deploy(List<String> own, String uri, long id)
        throws Exception {
      try (URLClassLoader loader = new ChildFirstLoader(own)) {
        Thread.currentThread().setContextClassLoader(loader);
        Class<?> application = loader.loadClass(Application.class.getName());
        ((ObjLongConsumer<String>) application.getConstructor().newInstance()).accept(uri, id);
        return new WeakReference<>(loader);
      }
    }
  }

  private static final class ChildFirstLoader extends URLClassLoader {
    private final List<String> own;

    ChildFirstLoader(List<String> own) throws MalformedURLException {
      super(new URL[0]);
      this.own = own;
      for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
        addURL(Path.of(entry).toUri().toURL());
      }
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve)
        throws ClassNotFoundException {
      if (own.stream().noneMatch(name::startsWith)) {
        return super.loadClass(name, resolve);
      }
      Class<?> loaded = findLoadedClass(name);
      return loaded == null ? findClass(name) : loaded;
    }
  }
}
