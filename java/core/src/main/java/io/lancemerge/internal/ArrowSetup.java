package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import java.nio.Buffer;
import org.apache.arrow.c.jni.JniWrapper;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** Finds the usual mistakes in setting up Arrow Java, whose own errors rarely name the fix. */
final class ArrowSetup {
  private ArrowSetup() {}

  static void check() {
    checkOpens();
    checkCData();
    checkAllocator();
  }

  private static void checkOpens() {
    Module arrow = BufferAllocator.class.getModule();
    if (!Buffer.class.getModule().isOpen("java.nio", arrow)) {
      String target = arrow.isNamed() ? arrow.getName() : "ALL-UNNAMED";
      throw new LanceMergeException(
          "Arrow needs access to java.nio. Start the JVM with --add-opens=java.base/java.nio="
              + target,
          null);
    }
  }

  private static void checkAllocator() {
    try (BufferAllocator allocator = new RootAllocator()) {
      allocator.buffer(1).close();
    } catch (RuntimeException | LinkageError e) {
      throw new LanceMergeException(
          "Arrow has no working allocator. Add the dependency org.apache.arrow:arrow-memory-unsafe"
              + " in the same version as arrow-vector. If you use arrow-memory-netty on JDK 25,"
              + " start the JVM with -Dio.netty.noUnsafe=false",
          e);
    }
  }

  private static void checkCData() {
    try {
      Relocation.checkArrowCData();
      JniWrapper.get();
    } catch (LanceMergeException e) {
      throw e;
    } catch (RuntimeException | LinkageError e) {
      throw new LanceMergeException(
          "Arrow's C data library did not load. org.apache.arrow:arrow-c-data must be on the class"
              + (" path, and it runs a library from " + System.getProperty("java.io.tmpdir"))
              + ". If that folder is read-only or mounted noexec, name another with"
              + " -Djava.io.tmpdir=FOLDER",
          e);
    }
  }
}
