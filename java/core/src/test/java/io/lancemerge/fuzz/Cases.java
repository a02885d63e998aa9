package io.lancemerge.fuzz;

import java.nio.file.Path;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;

/** One kind of random input. */
interface Cases {
  /**
   * Makes a case, describes it, and only then gives it to the library.
   *
   * @param table a copy of {@link SampleTable} that belongs to this case, in a folder that does too
   */
  void run(Dice dice, Path table, BufferAllocator allocator, Consumer<String> describe)
      throws Exception;
}
