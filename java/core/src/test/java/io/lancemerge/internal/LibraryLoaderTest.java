package io.lancemerge.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lancemerge.LanceMergeException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LibraryLoaderTest {
  private static final String NAME = System.mapLibraryName("lance_merge_jni");

  private final Properties properties = new Properties(System.getProperties());
  private final List<String> linked = new ArrayList<>();

  @TempDir Path folder;

  private LibraryLoader loader(Consumer<String> linker) {
    properties.setProperty(LibraryLoader.UNPACK_DIR, folder.resolve("unpacked").toString());
    return new LibraryLoader(properties, "1.2.3", linker);
  }

  private Path override() throws IOException {
    properties.setProperty(LibraryLoader.LIBRARY_PATH, folder.toString());
    return Files.writeString(folder.resolve(NAME), "library");
  }

  @ParameterizedTest
  @CsvSource({
    "Linux, amd64, linux-x86_64",
    "Linux, aarch64, linux-aarch_64",
    "Mac OS X, aarch64, osx-aarch_64",
    "Mac OS X, x86_64, osx-x86_64",
    "Windows Server 2022, amd64, windows-x86_64"
  })
  void namesThePlatformAsTheBuildDoes(String os, String arch, String expected) {
    properties.putAll(Map.of("os.name", os, "os.arch", arch));

    assertThat(loader(linked::add).platform()).isEqualTo(expected);
  }

  @Test
  void unpacksIntoTheChosenFolder() {
    loader(linked::add).load();

    assertThat(Path.of(linked.get(0))).startsWith(folder.resolve("unpacked")).isNotEmptyFile();
  }

  @Test
  void unsupportedPlatformGetsTheFix() {
    properties.putAll(Map.of("os.name", "SunOS", "os.arch", "sparcv9"));

    assertThatThrownBy(loader(linked::add)::load)
        .hasMessageContainingAll(
            "sunos-sparcv9", "portable-jar", "mvn", LibraryLoader.LIBRARY_PATH);
  }

  @Test
  void overrideIsAFolderOrAFile() throws IOException {
    String library = override().toString();
    loader(linked::add).load();
    properties.setProperty(LibraryLoader.LIBRARY_PATH, library);
    loader(linked::add).load();

    assertThat(linked).containsExactly(library, library);
    assertThat(folder.resolve("unpacked")).doesNotExist();
  }

  @Test
  void missingOverrideIsNamed() throws IOException {
    Files.delete(override());

    assertThatThrownBy(loader(linked::add)::load)
        .hasMessageContainingAll(folder.resolve(NAME).toString(), LibraryLoader.LIBRARY_PATH);
  }

  @Test
  void unwritableFolderGetsTheFix() throws IOException {
    Files.createFile(folder.resolve("unpacked"));

    assertThatThrownBy(loader(linked::add)::load).hasMessageContaining(LibraryLoader.UNPACK_DIR);
  }

  @Test
  void noexecFolderGetsTheFix() throws IOException {
    override();
    Consumer<String> noexec =
        path -> {
          throw new UnsatisfiedLinkError(path + ": failed to map segment from shared object");
        };

    assertThatThrownBy(loader(noexec)::load)
        .isInstanceOf(LanceMergeException.class)
        .hasMessageContainingAll("noexec", LibraryLoader.UNPACK_DIR);
  }

  @Test
  void libraryThatDidNotLinkIsNotTriedAgain() throws IOException {
    override();
    Consumer<String> oldGlibc =
        path -> {
          throw new UnsatisfiedLinkError("version `GLIBC_2.35' not found");
        };

    for (Consumer<String> linker : List.<Consumer<String>>of(oldGlibc, linked::add)) {
      assertThatThrownBy(loader(linker)::load)
          .isInstanceOf(LanceMergeException.class)
          .hasMessageContainingAll("GLIBC_2.35", "portable-jar");
    }
    assertThat(linked).isEmpty();
  }

  @Test
  void libraryOfAnotherVersionIsRefused() {
    assertThatThrownBy(() -> EngineSetup.checkVersion("1.2.3", "1.2.4"))
        .hasMessageContainingAll("1.2.3", "1.2.4", LibraryLoader.LIBRARY_PATH);
  }
}
