package io.lancemerge.internal;

import io.lancemerge.LanceMergeException;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.jni.JniWrapper;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Finds classes that a fat jar has moved to another package, where other code cannot find them.
 * Each original name is put together at run time, because a tool that relocates classes also
 * rewrites the strings that look like their names.
 */
public final class Relocation {
  private static final String ARROW = String.join(".", "org", "apache", "arrow");
  private static final String BY_NAME = "its native library finds classes by their original names";

  private Relocation() {}

  static void checkOwnClasses() {
    String own = String.join(".", "io", "lancemerge");
    check(Native.class.getName(), own + ".internal.Native", "lance-merge", own, BY_NAME);
  }

  /** The rest of Arrow has no native code, and may be relocated. */
  static void checkArrowCData() {
    String cData = ARROW + ".c";
    check(JniWrapper.class.getName(), cData + ".jni.JniWrapper", "Arrow", cData, BY_NAME);
    check(ArrowArrayStream.class.getName(), cData + ".ArrowArrayStream", "Arrow", cData, BY_NAME);
  }

  /** Checks that this library names Arrow's classes as the host that provides them does. */
  public static void checkSharedArrow(String host) {
    String found;
    try {
      found = Schema.class.getName();
    } catch (NoClassDefFoundError movedButNotBundled) {
      found = movedButNotBundled.getMessage().replace('/', '.');
    }
    String reason = host + " brings its own Arrow, and passes its classes to this library";
    check(found, ARROW + ".vector.types.pojo.Schema", "Arrow", ARROW, reason);
  }

  private static void check(
      String found, String original, String library, String toExclude, String reason) {
    if (!found.equals(original)) {
      throw new LanceMergeException(
          (library + " has been relocated (shaded): " + original + " is " + found + " here, but ")
              + (reason + ". Exclude " + toExclude + ".** from the relocations of the fat jar"),
          null);
    }
  }
}
