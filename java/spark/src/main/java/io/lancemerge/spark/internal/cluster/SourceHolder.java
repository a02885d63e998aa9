package io.lancemerge.spark.internal.cluster;

import io.lancemerge.internal.protocol.ClusterSize;
import io.lancemerge.internal.protocol.Round;
import io.lancemerge.internal.protocol.RoundContext;
import io.lancemerge.spark.internal.table.ArrowSchemas;
import io.lancemerge.spark.internal.table.SpecialTypes;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.arrow.ArrowWriter;
import org.apache.spark.util.SizeEstimator;
import scala.Tuple2;

/** In each task of the source: turns Spark's rows into the entries that are held. */
final class SourceHolder implements FlatMapFunction<Iterator<InternalRow>, Tuple2<long[], byte[]>> {
  private static final long serialVersionUID = 1L;
  private static final long MOST_BLOCK_BYTES = 4 << 20;

  private final SparkCall call;
  private final RoundContext context;
  private final ArrayList<Long> keyColumns;
  private final PermanentFailures failures;
  private final long mostKeyBytes;

  /** The least that is worth a task of its own. */
  private final long smallBytes;

  private boolean writesLargePartitions;

  SourceHolder(SparkCall call, Round round, ClusterSize size, PermanentFailures failures) {
    this.call = call;
    this.failures = failures;
    context = round.context();
    keyColumns = new ArrayList<>(round.keyColumns());
    mostKeyBytes = size.driverBytes;
    smallBytes = size.taskBytes / 4;
    writesLargePartitions = !call.request.isMerge();
  }

  /** From now on, tasks only run to replace lost blocks. No one would learn of their files. */
  void stopWriting() {
    writesLargePartitions = false;
  }

  @Override
  public Iterator<Tuple2<long[], byte[]>> call(Iterator<InternalRow> rows) {
    ExecutorSteps steps = new ExecutorSteps(call, context);
    Iterator<Tuple2<long[], byte[]>> entries = entries(rows, steps);
    if (!writesLargePartitions) {
      return failures.untilFailure(entries);
    }
    return failures.untilFailure(
        Pull.of(() -> entries.hasNext() ? holdOrWrite(entries, steps) : null));
  }

  private List<Tuple2<long[], byte[]>> holdOrWrite(
      Iterator<Tuple2<long[], byte[]>> entries, ExecutorSteps steps) {
    List<Tuple2<long[], byte[]>> first = new ArrayList<>();
    for (long bytes = 0; bytes <= smallBytes && entries.hasNext(); ) {
      first.add(entries.next());
      bytes += first.get(first.size() - 1)._2().length;
    }
    if (!entries.hasNext()) {
      return first;
    }
    Iterator<byte[]> blocks =
        Pull.flatMap(Pull.concat(first.iterator(), entries), entry -> List.of(entry._2()));
    return List.of(HeldEntry.of(HeldEntry.RESULT, steps.runPartition(blocks, null)));
  }

  private Iterator<Tuple2<long[], byte[]>> entries(
      Iterator<InternalRow> rows, ExecutorSteps steps) {
    VectorSchemaRoot batch = steps.newBatch(ArrowSchemas.ofRows(call.columns));
    ArrowWriter writer = ArrowWriter.create(batch);
    UnaryOperator<Object> plain = SpecialTypes.converter(call.columns);
    long blockBytes = Math.min(MOST_BLOCK_BYTES, smallBytes / 4);
    long[] keyBytes = {0};
    return Pull.of(
        () -> {
          if (!rows.hasNext()) {
            return null;
          }
          writer.reset();
          for (long bytes = 0; bytes <= blockBytes && rows.hasNext(); ) {
            InternalRow row = rows.next();
            bytes +=
                row instanceof UnsafeRow
                    ? ((UnsafeRow) row).getSizeInBytes()
                    : SizeEstimator.estimate(row);
            writer.write((InternalRow) plain.apply(row));
          }
          writer.finish();
          List<byte[]> blocks =
              steps.toBlocks(batch, keyBytes[0] < mostKeyBytes ? keyColumns : List.of());
          Tuple2<long[], byte[]> block = HeldEntry.ofRows(blocks.get(0), batch.getRowCount());
          if (blocks.size() == 1) {
            return keyColumns.isEmpty()
                ? List.of(block)
                : List.of(block, HeldEntry.of(HeldEntry.NO_KEYS, new byte[0]));
          }
          keyBytes[0] += blocks.get(1).length;
          return List.of(block, HeldEntry.of(HeldEntry.KEYS, blocks.get(1)));
        });
  }
}
