package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.LanceMergeException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.ref.Cleaner;
import java.util.Objects;

/**
 * Makes the engine ready for a class loader's first call. This is not a static initializer, so that
 * every call after a failure reports the same fix rather than a {@code NoClassDefFoundError}.
 */
final class EngineSetup {
  static final Cleaner CLEANER = Cleaner.create();

  private static boolean linked;
  private static volatile boolean ready;

  private EngineSetup() {}

  static void load() {
    if (!ready) {
      loadOnce();
    }
  }

  private static synchronized void loadOnce() {
    if (ready) {
      return;
    }
    Relocation.checkOwnClasses();
    ArrowSetup.check();
    String version = jarVersion();
    if (!linked) {
      new LibraryLoader(System.getProperties(), version, System::load).load();
      linked = true;
      // The JVM unloads a library with its class loader, even under the engine's running threads.
      // Object.class is never collected, so this action keeps our class loader reachable for good.
      CLEANER.register(Object.class, EngineSetup::load);
    }
    checkVersion(version, new String(Native.version(), UTF_8));
    ready = true;
  }

  static void checkVersion(String jar, String library) {
    if (!jar.equals(library)) {
      throw new LanceMergeException(
          ("The lance-merge jar is version " + jar + ", but its native library is " + library)
              + (". Remove -D" + LibraryLoader.LIBRARY_PATH + " or point it at version " + jar)
              + ", and keep only one lance-merge jar on the class path.",
          null);
    }
  }

  private static String jarVersion() {
    try (InputStream in = EngineSetup.class.getResourceAsStream("version.txt")) {
      Objects.requireNonNull(in, "The lance-merge jar has lost its version.txt");
      return new String(in.readAllBytes(), UTF_8).trim();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
