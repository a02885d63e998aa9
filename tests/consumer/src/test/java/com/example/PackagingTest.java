package com.example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.lancemerge.LanceTable;
import java.io.DataInputStream;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PackagingTest {
  private static final int JAVA_11 = 55;

  private final Path jar;

  PackagingTest() throws URISyntaxException {
    jar = Path.of(LanceTable.class.getProtectionDomain().getCodeSource().getLocation().toURI());
  }

  @Test
  void jarIsAtMost60MegabytesForEachPlatform() throws IOException {
    try (JarFile file = new JarFile(jar.toString())) {
      long libraries = file.stream().filter(own -> own.getName().contains("_jni.")).count();
      long bytes = Files.size(jar);
      assertTrue(bytes <= 60_000_000 * libraries, jar + " has " + bytes + " bytes");
    }
  }

  @Test
  void jarIsANamedModule() {
    assertTrue(ModuleFinder.of(jar).find("io.lancemerge").isPresent());
  }

  @Test
  void classesRunOnJava11() throws IOException {
    try (DataInputStream in =
        new DataInputStream(LanceTable.class.getResourceAsStream("LanceTable.class"))) {
      in.skipBytes(6);
      assertEquals(JAVA_11, in.readUnsignedShort());
    }
  }

  @ParameterizedTest
  @CsvSource({
    ".jar, META-INF/LICENSE",
    ".jar, META-INF/THIRD-PARTY-NOTICES.txt",
    "-sources.jar, io/lancemerge/LanceTable.java",
    "-javadoc.jar, io.lancemerge/io/lancemerge/LanceTable.html"
  })
  void installedJarsHoldTheirFiles(String suffix, String entry) throws IOException {
    try (JarFile file = new JarFile(jar.toString().replaceFirst("\\.jar$", suffix))) {
      assertNotNull(file.getEntry(entry));
    }
  }
}
