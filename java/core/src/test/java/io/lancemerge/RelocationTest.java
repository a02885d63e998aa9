package io.lancemerge;

import static io.lancemerge.ChildJvm.CLASS_PATH;
import static io.lancemerge.ChildJvm.OPENS;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs programs whose classes were relocated as in a fat jar. The new package names are as long as
 * the old, so replacing them in a class file's bytes leaves it valid.
 */
class RelocationTest {
  @TempDir Path folder;

  @Test
  void relocatedLibraryIsExplainedEveryTime() throws Exception {
    assertThat(run(ChildPrograms.PrintsFailure.class, "io([./])lancemerge", "my$1lancemerge"))
        .containsSubsequence(
            "1: lance-merge has been relocated",
            "is my.lancemerge.internal.Native here",
            "Exclude io.lancemerge.**",
            "2: lance-merge has been relocated");
  }

  @Test
  void relocatedArrowIsExplainedEveryTime() throws Exception {
    assertThat(run(ChildPrograms.PrintsFailure.class, "apache([./]arrow)", "shaded$1"))
        .containsSubsequence(
            "1: Arrow has been relocated",
            "is org.shaded.arrow.c.jni.JniWrapper here",
            "Exclude org.apache.arrow.c.**",
            "2: Arrow has been relocated")
        .doesNotContain("noexec");
  }

  @Test
  void arrowMayBeRelocatedWithTheExclusionThatTheMessageNames() throws Exception {
    assertThat(
            run(ChildPrograms.LeavesTableOpen.class, "apache([./]arrow)(?![./]c\\b)", "shaded$1"))
        .contains("rows: 1");
  }

  private String run(Class<?> program, String from, String to) throws Exception {
    Pattern pattern = Pattern.compile(from);
    UnaryOperator<String> rename = text -> pattern.matcher(text).replaceAll(to);
    Path relocated = folder.resolve("relocated");
    List<String> classPath = new ArrayList<>(List.of(relocated.toString()));
    for (String entry : CLASS_PATH.split(File.pathSeparator)) {
      Path path = Path.of(entry);
      if (Files.isDirectory(path)) {
        copy(path, relocated, rename);
      } else if (path.getFileName().toString().startsWith("arrow-")) {
        try (FileSystem jar = FileSystems.newFileSystem(path)) {
          copy(jar.getPath("/"), relocated, rename);
        }
      } else {
        classPath.add(entry);
      }
    }
    String main = rename.apply(program.getName());
    return ChildJvm.output(folder, main, String.join(File.pathSeparator, classPath), OPENS);
  }

  private static void copy(Path root, Path out, UnaryOperator<String> rename) throws IOException {
    for (Path file : TableFixture.filesIn(root)) {
      String name = root.relativize(file).toString().replace(File.separatorChar, '/');
      if (name.startsWith("META-INF") || name.equals("module-info.class")) {
        continue;
      }
      Path copy = out.resolve(rename.apply(name));
      Files.createDirectories(copy.getParent());
      if (name.endsWith(".class")) {
        Files.writeString(copy, rename.apply(Files.readString(file, ISO_8859_1)), ISO_8859_1);
      } else if (!Files.exists(copy)) {
        Files.copy(file, copy);
      }
    }
  }
}
