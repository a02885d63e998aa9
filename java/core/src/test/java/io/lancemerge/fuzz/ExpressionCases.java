package io.lancemerge.fuzz;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.Source;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;

/** An expression as a scan's filter, or as a merge's condition, scope or value. */
final class ExpressionCases implements Cases {
  private static final long MEMORY_LIMIT = 64 << 20;

  /** Columns, each with the type of expression that suits it. */
  private static final List<String> TARGETS =
      List.of("n I", "f F", "price F", "s T", "flag B", "seen D", "born D", "tags L", "doc A");

  @Override
  public void run(Dice dice, Path folder, BufferAllocator allocator, Consumer<String> describe)
      throws IOException {
    try (LanceTable table = SampleTable.open(folder)) {
      if (dice.oneIn(3)) {
        String filter = condition(dice, "");
        describe.accept("filter " + filter);
        SampleTable.read(table.scan().filter(filter), allocator);
      } else {
        MergeInsertBuilder merge = table.mergeInsert("id").memoryLimit(MEMORY_LIMIT);
        describe.accept(addClause(dice, merge));
        merge.execute(Source.lance(folder.toString()));
      }
    }
  }

  private static String addClause(Dice dice, MergeInsertBuilder merge) {
    if (dice.oneIn(2)) {
      String[] target = dice.pick(TARGETS).split(" ");
      String value = new RandomSql(dice, "source.", "target.").of(target[1]);
      merge.whenMatchedUpdate(Map.of(target[0], value));
      return "set " + target[0] + " = " + value;
    }
    if (dice.oneIn(4)) {
      String scope = condition(dice, "", "target.");
      merge.scope(scope).whenMatchedDelete();
      return "scope " + scope;
    }
    String condition = condition(dice, "source.", "target.");
    merge.whenMatchedDelete(condition);
    return "delete if " + condition;
  }

  private static String condition(Dice dice, String... sides) {
    RandomSql sql = new RandomSql(dice, sides);
    return dice.oneIn(3) ? sql.of("B") : "(" + sql.of("A") + ") IS NOT NULL";
  }
}
