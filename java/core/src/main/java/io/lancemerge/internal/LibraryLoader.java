package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import java.io.IOException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Properties;
import java.util.function.Consumer;

/** Finds the native library, in the jar or where the user says it is, and links it. */
final class LibraryLoader {
  /** A library file, or a folder that holds one, to use instead of the jar's. */
  static final String LIBRARY_PATH = "lancemerge.library.path";

  /** Where to unpack the jar's library instead of {@code java.io.tmpdir}. */
  static final String UNPACK_DIR = "lancemerge.unpack.dir";

  /** With a library's path: why it did not link. As a property it holds for all class loaders. */
  private static final String REFUSED = "lancemerge.refused.";

  private static final String NAME = System.mapLibraryName("lance_merge_jni");

  private final Properties properties;
  private final String version;
  private final Consumer<String> linker;

  LibraryLoader(Properties properties, String version, Consumer<String> linker) {
    this.properties = properties;
    this.version = version;
    this.linker = linker;
  }

  void load() {
    String override = properties.getProperty(LIBRARY_PATH);
    try {
      if (override == null) {
        cache().withCopy(bundled(), version, NAME, this::link);
      } else {
        link(named(override));
      }
    } catch (IOException e) {
      if (Thread.currentThread().isInterrupted()) {
        throw Failures.interrupted(e);
      }
      throw new LanceMergeException(
          ("The native library could not be unpacked (" + e + "). ")
              + ("Name a writable folder with -D" + UNPACK_DIR + "=FOLDER"),
          e);
    }
  }

  /** The platform as the build names it, such as {@code linux-x86_64} or {@code osx-aarch_64}. */
  String platform() {
    String os = properties.getProperty("os.name").toLowerCase(Locale.ROOT).replace(" ", "");
    String arch = properties.getProperty("os.arch").toLowerCase(Locale.ROOT);
    return os.replaceFirst("^mac.*", "osx").replaceFirst("^windows.*", "windows")
        + "-"
        + arch.replaceFirst("^amd64$", "x86_64").replaceFirst("^(aarch|arm)64$", "aarch_64");
  }

  private URL bundled() {
    URL library =
        LibraryLoader.class.getResource("/io/lancemerge/native/" + platform() + "/" + NAME);
    if (library == null) {
      throw new LanceMergeException(
          ("This lance-merge jar has no native library for " + platform() + ". On Linux, use the")
              + " jar without a classifier from scripts/portable-jar. Or build one on this platform"
              + " with 'mvn -DskipTests install', and use that jar or name its library"
              + (" with -D" + LIBRARY_PATH + "=FILE"),
          null);
    }
    return library;
  }

  private static Path named(String override) {
    Path path = Path.of(override).toAbsolutePath();
    Path library = Files.isDirectory(path) ? path.resolve(NAME) : path;
    if (!Files.isRegularFile(library)) {
      throw new LanceMergeException(
          ("There is no native library at " + library + ". Point -D" + LIBRARY_PATH + " at ")
              + (NAME + " or its folder, or remove it to use the jar's own library."),
          null);
    }
    return library;
  }

  private LibraryCache cache() throws IOException {
    String parent = properties.getProperty(UNPACK_DIR, properties.getProperty("java.io.tmpdir"));
    return LibraryCache.in(Path.of(parent), properties.getProperty("user.name"));
  }

  private void link(Path library) throws IOException {
    String refused = properties.getProperty(REFUSED + library);
    try {
      if (refused != null) {
        // An old glibc keeps what it refused, half linked, and would now hand that out.
        throw new UnsatisfiedLinkError(refused);
      }
      try {
        linker.accept(library.toString());
      } catch (UnsatisfiedLinkError e) {
        if (!String.valueOf(e.getMessage()).contains("another classloader")) {
          throw e;
        }
        // The JVM gives each path to one class loader only.
        cache().withAlias(library, alias -> linker.accept(alias.toString()));
      }
    } catch (UnsatisfiedLinkError e) {
      properties.setProperty(REFUSED + library, String.valueOf(e.getMessage()));
      throw new LanceMergeException(
          "The native library did not load (" + e.getMessage() + "). " + advice(e), e);
    }
  }

  private static String advice(UnsatisfiedLinkError error) {
    String message = String.valueOf(error.getMessage());
    if (message.contains("failed to map segment") || message.contains("not permitted")) {
      return "Its folder is probably mounted noexec. Name one that is not with -D"
          + (UNPACK_DIR + "=FOLDER, or install the library and use -D" + LIBRARY_PATH + "=FILE");
    }
    return "It may have been built for another processor or a newer C library."
        + " Use the jar that scripts/portable-jar builds, or build lance-merge on this system"
        + " with 'mvn -DskipTests install'.";
  }
}
