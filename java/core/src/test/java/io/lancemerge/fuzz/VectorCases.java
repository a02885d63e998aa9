package io.lancemerge.fuzz;

import io.lancemerge.LanceTable;
import io.lancemerge.Source;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.types.pojo.Field;

/** A column of any layout and depth, with damage to its buffers or to its IPC stream. */
final class VectorCases implements Cases {
  private static final List<Long> NUMBERS =
      List.of(
          0L, 1L, -1L, 10L, 255L, 4096L, 100_000_000L, 0x7fffffffL, 0x80000000L, Long.MAX_VALUE);

  @Override
  public void run(Dice dice, Path folder, BufferAllocator allocator, Consumer<String> describe)
      throws IOException {
    Field field = Field.nullable("extra", dice.pick(Layouts.leaves()));
    for (int depth = dice.below(4); depth > 0; depth--) {
      field = dice.pick(List.copyOf(Layouts.nestings().values())).apply(field);
    }
    List<String> notes = new ArrayList<>(List.of(field.toString()));
    boolean stores = !dice.oneIn(4);
    try (RawBatch batch = new RawBatch(field, allocator);
        LanceTable table = SampleTable.open(folder)) {
      Source source =
          dice.oneIn(4) ? damageStream(dice, batch, allocator, notes) : damage(dice, batch, notes);
      describe.accept((stores ? "store " : "ignore ") + source + " " + String.join("; ", notes));
      table
          .mergeInsert("id")
          .whenNotMatchedInsertAll()
          .evolveSchema(stores)
          .ignoreExtraColumns(!stores)
          .execute(source);
    }
    SampleTable.assertReadable(folder, allocator);
  }

  private static Source damage(Dice dice, RawBatch batch, List<String> notes) {
    for (int times = dice.below(3); times > 0; times--) {
      RawVector part = dice.pick(batch.parts());
      notes.add(part.field.getType() + " " + damage(dice, part));
    }
    return dice.oneIn(2) ? batch.asBatches() : Source.oneShot(batch.asReader());
  }

  private static String damage(Dice dice, RawVector part) {
    int buffer = dice.below(part.buffers.size() + 1);
    int bytes = buffer < part.buffers.size() ? part.buffers.get(buffer).length : 0;
    if (bytes == 0) {
      part.length = dice.pick(List.of(0, 1, 8, part.length + 1, 17, 4096, 10_000_000));
      return "has the length " + part.length;
    }
    if (dice.oneIn(3)) {
      // Arrow makes up a validity buffer for an empty one.
      int kept = Math.max(1, dice.below(bytes));
      part.resize(buffer, kept);
      return "keeps " + kept + " bytes of buffer " + buffer;
    }
    int width = Math.min(bytes, dice.pick(List.of(1, 4, 4, 8)));
    int at = dice.oneIn(2) ? bytes - width : dice.below(bytes / width) * width;
    long number = dice.pick(NUMBERS);
    part.overwrite(buffer, at, width, number);
    return "has " + number + " in " + width + " bytes at " + at + " of buffer " + buffer;
  }

  private static Source damageStream(
      Dice dice, RawBatch batch, BufferAllocator allocator, List<String> notes) throws IOException {
    byte[] stream = batch.asStream();
    for (int times = 1 + dice.below(3); times > 0; times--) {
      int at = dice.below(stream.length / Integer.BYTES) * Integer.BYTES;
      long number = dice.pick(NUMBERS);
      System.arraycopy(RawVector.numbers(1, Integer.BYTES, i -> number), 0, stream, at, 4);
      notes.add("the stream has " + (int) number + " at " + at);
    }
    return Source.rescannable(
        () -> new ArrowStreamReader(new ByteArrayInputStream(stream), allocator));
  }
}
