package io.lancemerge.spark;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Spark passes Arrow's classes to the library, so a fat jar may move none of them. */
class RelocationTest {
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void relocatedArrowIsExplained(boolean bundlesArrow) throws Exception {
    Method table =
        new FatJar(bundlesArrow)
            .loadClass(SparkLance.class.getName())
            .getMethod("table", String.class);

    assertThatThrownBy(() -> table.invoke(null, "table.lance"))
        .cause()
        .hasMessageContainingAll(
            "Arrow has been relocated", "org.shaded.arrow.vector", "Exclude org.apache.arrow.**");
  }

  /** The new package name is as long as the old, so a class file with it stays valid. */
  private static final class FatJar extends ClassLoader {
    private final boolean bundlesArrow;

    FatJar(boolean bundlesArrow) {
      super(RelocationTest.class.getClassLoader());
      this.bundlesArrow = bundlesArrow;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (!name.startsWith("io.lancemerge.") && !(bundlesArrow && name.startsWith("org.shaded."))) {
        return super.loadClass(name, resolve);
      }
      Class<?> loaded = findLoadedClass(name);
      return loaded == null ? findClass(name) : loaded;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      String file = name.replace("org.shaded.", "org.apache.").replace('.', '/') + ".class";
      try (InputStream original = getResourceAsStream(file)) {
        byte[] moved =
            new String(original.readAllBytes(), ISO_8859_1)
                .replaceAll("apache([./]arrow)", "shaded$1")
                .getBytes(ISO_8859_1);
        return defineClass(name, moved, 0, moved.length);
      } catch (IOException e) {
        throw new ClassNotFoundException(name, e);
      }
    }
  }
}
