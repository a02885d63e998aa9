package io.lancemerge.internal;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.nio.file.attribute.PosixFilePermission.GROUP_WRITE;
import static java.nio.file.attribute.PosixFilePermission.OTHERS_WRITE;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.JarURLConnection;
import java.net.URL;
import java.net.URLConnection;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.util.Comparator;
import java.util.UUID;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;

/**
 * A folder, writable by one user only, that keeps unpacked libraries from one JVM start to the
 * next. A copy is named after its content, and gets that name only once it is whole.
 */
final class LibraryCache {
  /** Enough for applications on different releases not to evict each other at every start. */
  static final int COPIES_KEPT = 3;

  /**
   * A JVM may hold a file lock only once. A string literal is interned, so this monitor is shared
   * by all class loaders.
   */
  private static final Object JVM_LOCK = "io.lancemerge.internal.LibraryCache";

  private final Path folder;

  private LibraryCache(Path folder) {
    this.folder = folder;
  }

  /** Opens or makes the user's folder, and refuses one in which others could plant a library. */
  static LibraryCache in(Path parent, String user) throws IOException {
    Files.createDirectories(parent);
    Path folder = parent.toAbsolutePath().resolve("lance-merge-" + user.replaceAll("\\W", "_"));
    if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      makePrivate(folder);
    } else {
      // On Windows the folder inherits the access list of the user's own temporary folder.
      Files.createDirectories(folder);
    }
    return new LibraryCache(folder);
  }

  private static void makePrivate(Path folder) throws IOException {
    try {
      Files.createDirectory(
          folder,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    } catch (FileAlreadyExistsException e) {
      PosixFileAttributes found =
          Files.readAttributes(folder, PosixFileAttributes.class, NOFOLLOW_LINKS);
      if (!found.isDirectory()
          || found.permissions().contains(GROUP_WRITE)
          || found.permissions().contains(OTHERS_WRITE)
          || !found.owner().equals(currentUser(folder))) {
        throw new IOException(folder + " is not a folder that only this user can write", e);
      }
    }
  }

  /** Asks the file system, since a container's user often has no name. */
  private static UserPrincipal currentUser(Path folder) throws IOException {
    Path probe = Files.createFile(folder.resolve("owner-" + UUID.randomUUID()));
    try {
      return Files.getOwner(probe);
    } finally {
      Files.delete(probe);
    }
  }

  /** Unpacks the library unless it is there, and uses it while no other JVM can remove it. */
  void withCopy(URL library, String version, String name, Action action) throws IOException {
    ZipEntry content = identify(library);
    Path copy = folder.resolve(version + "-" + Long.toHexString(content.getCrc()) + "-" + name);
    synchronized (JVM_LOCK) {
      try (FileChannel lock = FileChannel.open(folder.resolve("lock"), CREATE, WRITE)) {
        lock.lock();
        if (!Files.isRegularFile(copy) || Files.size(copy) != content.getSize()) {
          evict(name);
          unpack(library, copy);
        }
        action.accept(copy);
      }
    }
  }

  /** Uses a library under a second name, which is removed afterwards. */
  void withAlias(Path library, Action action) throws IOException {
    Path alias = folder.resolve("alias-" + UUID.randomUUID() + ".bin");
    try {
      try {
        Files.createLink(alias, library);
      } catch (IOException | UnsupportedOperationException noHardLink) {
        Files.copy(library, alias);
      }
      action.accept(alias);
    } finally {
      // Windows cannot delete a library that is loaded.
      if (!alias.toFile().delete()) {
        alias.toFile().deleteOnExit();
      }
    }
  }

  /** The library's checksum and size: from the jar's directory, or else by reading it. */
  private static ZipEntry identify(URL library) throws IOException {
    URLConnection connection = library.openConnection();
    if (connection instanceof JarURLConnection) {
      ZipEntry entry = ((JarURLConnection) connection).getJarEntry();
      if (entry != null && entry.getCrc() != -1 && entry.getSize() != -1) {
        return entry;
      }
    }
    try (CheckedInputStream in = new CheckedInputStream(connection.getInputStream(), new CRC32())) {
      ZipEntry entry = new ZipEntry("library");
      entry.setSize(in.transferTo(OutputStream.nullOutputStream()));
      entry.setCrc(in.getChecksum().getValue());
      return entry;
    }
  }

  /** The partial file has a fixed name, so a JVM killed here leaves at most one behind. */
  private void unpack(URL library, Path copy) throws IOException {
    Path partial = folder.resolve("partial");
    try {
      try (InputStream in = library.openStream();
          FileChannel out = FileChannel.open(partial, CREATE, WRITE, TRUNCATE_EXISTING)) {
        in.transferTo(Channels.newOutputStream(out));
        out.force(true);
      }
      Files.move(partial, copy, ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  /** Makes room for one more copy. One that cannot be deleted is in use, and stays. */
  private void evict(String name) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      files
          .map(Path::toFile)
          .filter(file -> file.getName().endsWith(name))
          .sorted(Comparator.comparingLong(file -> -file.lastModified()))
          .skip(COPIES_KEPT - 1)
          .forEach(file -> file.delete());
    }
  }

  /** Something to do with a library file. */
  interface Action {
    void accept(Path library) throws IOException;
  }
}
