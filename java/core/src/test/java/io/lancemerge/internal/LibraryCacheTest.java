package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class LibraryCacheTest {
  private static final String NAME = "lib.so";

  @TempDir Path folder;

  private URL jarWith(String content) throws IOException {
    Path jar = Files.createTempFile(folder, "library", ".jar");
    try (ZipOutputStream out = new ZipOutputStream(Files.newOutputStream(jar))) {
      out.putNextEntry(new ZipEntry(NAME));
      out.write(content.getBytes(UTF_8));
    }
    return URI.create("jar:" + jar.toUri() + "!/" + NAME).toURL();
  }

  private Path unpack(URL library) throws IOException {
    List<Path> copies = new ArrayList<>();
    LibraryCache.in(folder, "some/one").withCopy(library, "1.0", NAME, copies::add);
    return copies.get(0);
  }

  private Path cache() {
    return folder.resolve("lance-merge-some_one");
  }

  @Test
  void secondUseDoesNotUnpackAgain() throws IOException {
    Path copy = unpack(jarWith("one"));
    Files.setLastModifiedTime(copy, FileTime.fromMillis(0));

    assertThat(unpack(jarWith("one"))).isEqualTo(copy).hasContent("one");
    assertThat(Files.getLastModifiedTime(copy).toMillis()).isZero();
  }

  @Test
  void anotherBuildOfTheSameVersionGetsItsOwnCopy() throws IOException {
    Path first = unpack(jarWith("one"));

    assertThat(unpack(jarWith("two"))).hasContent("two");
    assertThat(first).hasContent("one");
  }

  @Test
  void truncatedCopyAndPartialFileAreReplaced() throws IOException {
    URL library = jarWith("whole");
    Files.writeString(unpack(library), "wh");
    Files.writeString(cache().resolve("partial"), "left by a JVM that was killed");

    assertThat(unpack(library)).hasContent("whole");
    assertThat(cache().resolve("partial")).doesNotExist();
  }

  @Test
  void oldCopiesAreRemoved() throws IOException {
    for (int build = 0; build < 10; build++) {
      Files.setLastModifiedTime(unpack(jarWith("build " + build)), FileTime.fromMillis(build));
    }

    assertThat(cache().toFile().listFiles((dir, name) -> name.endsWith(NAME)))
        .extracting(file -> Files.readString(file.toPath()))
        .containsExactlyInAnyOrder("build 7", "build 8", "build 9");
  }

  @Test
  void racingThreadsAllSeeTheWholeLibrary() throws Exception {
    String content = "x".repeat(2_000_000);
    URL library = jarWith(content);
    Callable<Long> use = () -> Files.size(unpack(library));
    ExecutorService threads = Executors.newFixedThreadPool(8);

    for (Future<Long> size : threads.invokeAll(Collections.nCopies(8, use))) {
      assertThat(size.get()).isEqualTo(content.length());
    }
    threads.shutdown();
  }

  @Test
  void aliasIsRemovedAfterUse() throws IOException {
    Path copy = unpack(jarWith("one"));
    List<Path> aliases = new ArrayList<>();

    LibraryCache.in(folder, "some/one")
        .withAlias(copy, alias -> aliases.add(assertThat(alias).hasContent("one").actual()));

    assertThat(aliases.get(0)).isNotEqualTo(copy).doesNotExist();
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void folderIsPrivateAndMustStaySo() throws IOException {
    URL library = jarWith("one");
    unpack(library);
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(cache())))
        .isEqualTo("rwx------");

    Files.setPosixFilePermissions(cache(), PosixFilePermissions.fromString("rwxrwxrwx"));
    assertThatThrownBy(() -> unpack(library)).hasMessageContaining("only this user");
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void linkInPlaceOfTheFolderIsRefused() throws IOException {
    Files.createSymbolicLink(cache(), Files.createTempDirectory(folder, "elsewhere"));

    assertThatThrownBy(() -> unpack(jarWith("one"))).hasMessageContaining("only this user");
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  @EnabledIfSystemProperty(named = "user.name", matches = "root")
  void anotherUsersFolderIsRefused() throws IOException {
    Files.setAttribute(Files.createDirectory(cache()), "unix:uid", 12345);

    assertThatThrownBy(() -> unpack(jarWith("one"))).hasMessageContaining("only this user");
  }
}
