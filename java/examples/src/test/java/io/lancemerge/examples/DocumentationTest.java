package io.lancemerge.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/**
 * Checks that each Java block of the manual is an excerpt of an example that tests run. White space
 * is ignored, and a line {@code // ...} stands for any code.
 */
class DocumentationTest {
  private static final Path ROOT = Path.of("../..");
  private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```java *\\R(.*?)^ *```");
  private static final Pattern EXAMPLE =
      Pattern.compile("(java/[^/]+/src/.*/examples|tests/consumer/src)/.*\\.java");
  private static final Pattern PAGE = Pattern.compile("(README|docs/.*)\\.md");

  @TestFactory
  List<DynamicTest> javaBlocksAreExcerptsOfExamples() throws IOException {
    List<String> examples = new ArrayList<>();
    for (Path file : find(EXAMPLE, "java", "tests/consumer")) {
      examples.add(Files.readString(file));
    }
    List<DynamicTest> tests = new ArrayList<>();
    for (Path page : find(PAGE, "README.md", "docs")) {
      for (Matcher block = BLOCK.matcher(Files.readString(page)); block.find(); ) {
        String code = block.group(1);
        tests.add(
            DynamicTest.dynamicTest(
                page.getFileName() + " at character " + block.start(),
                () ->
                    assertThat(examples.stream().anyMatch(example -> isExcerpt(code, example)))
                        .as("An example has this code of %s:%n%s", page.getFileName(), code)
                        .isTrue()));
      }
    }
    assertThat(tests).isNotEmpty();
    return tests;
  }

  @Test
  void excerptMustKeepTheOrderAndMarkItsGaps() {
    String example = "a();\n  b();\n  c();\n";

    assertThat(isExcerpt("a(); b();", example)).isTrue();
    assertThat(isExcerpt("a();\n// ...\nc();", example)).isTrue();
    assertThat(isExcerpt("a();\nc();", example)).isFalse();
    assertThat(isExcerpt("c();\n// ...\na();", example)).isFalse();
  }

  private static boolean isExcerpt(String block, String example) {
    String code = example.replaceAll("\\s", "");
    int position = 0;
    for (String part : block.split("(?m)^\\s*// \\.\\.\\.$")) {
      String wanted = part.replaceAll("\\s", "");
      int found = code.indexOf(wanted, position);
      if (found < 0) {
        return false;
      }
      position = found + wanted.length();
    }
    return true;
  }

  private static List<Path> find(Pattern name, String... starts) throws IOException {
    List<Path> found = new ArrayList<>();
    for (Path start : Stream.of(starts).map(ROOT::resolve).filter(Files::exists).toList()) {
      try (Stream<Path> files = Files.walk(start)) {
        files
            .filter(f -> name.matcher(ROOT.relativize(f).toString().replace('\\', '/')).matches())
            .forEach(found::add);
      }
    }
    return found;
  }
}
