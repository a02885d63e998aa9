package io.lancemerge;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** Programs that {@link JvmTest} runs in a JVM of their own. Each takes a folder. */
final class ChildPrograms {
  private ChildPrograms() {}

  /** Upserts from a partitioned source, and returns with the table and a scan still open. */
  public static final class LeavesTableOpen {
    private LeavesTableOpen() {}

    public static void main(String[] args) {
      LanceTable table = LanceTable.create(args[0] + "/child.lance", TableFixture.SCHEMA);
      BufferAllocator allocator = new RootAllocator();
      TestReader.Batches oneRow = (root, i) -> TableFixture.fill(root, 1, 1) != null && i == 0;
      ReaderSupplier part = () -> new TestReader(allocator, TableFixture.SCHEMA, oneRow);
      TableFixture.upsert(table).latestBy("v").execute(Source.partitioned(List.of(part, part)));
      table.scan().execute(allocator);
      System.out.println("rows: " + table.countRows());
    }
  }

  /** Runs {@link LeavesTableOpen} in two class loaders that are then dropped. */
  public static final class TwoClassLoaders {
    private TwoClassLoaders() {}

    public static void main(String[] args) throws Exception {
      List<URL> classPath = new ArrayList<>();
      for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
        classPath.add(Path.of(entry).toUri().toURL());
      }
      for (String name : List.of("first", "second")) {
        new URLClassLoader(classPath.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())
            .loadClass(LeavesTableOpen.class.getName())
            .getMethod("main", String[].class)
            .invoke(null, (Object) new String[] {args[0] + "/" + name});
        System.gc();
      }
    }
  }

  /** Tries twice to use the library, and prints why it could not. */
  public static final class PrintsFailure {
    private PrintsFailure() {}

    public static void main(String[] args) {
      for (int attempt = 1; attempt <= 2; attempt++) {
        try {
          LanceTable.open(args[0]).close();
        } catch (LanceMergeException e) {
          System.out.println(attempt + ": " + e.getMessage());
        }
      }
    }
  }
}
