package io.lancemerge.spark.internal.cluster;

import io.lancemerge.spark.internal.compat.Catalyst;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.Option;
import scala.Tuple2;

/** A Dataset that is computed once for several queries, which all see the same rows or fail. */
public final class HeldDataset implements AutoCloseable {
  private static final int BLOCK_BYTES = 1 << 20;

  private final HeldBlocks blocks;
  private final Dataset<Row> rows;

  /** Computes the rows. The Dataset must not have run before. */
  public HeldDataset(Dataset<Row> origin) {
    StructType columns = origin.schema();
    QueryExecution query = origin.queryExecution();
    ResultCollector jobs =
        new ResultCollector(new PermanentFailures(origin.sparkSession().sparkContext()));
    blocks =
        SQLExecution.withNewExecutionId(
            query,
            Option.apply("lance-merge"),
            () -> {
              HeldBlocks held =
                  new HeldBlocks(
                      query.toRdd().toJavaRDD().mapPartitions(own -> pack(own, columns)), jobs, 0);
              try {
                held.compute(result -> {});
              } catch (RuntimeException e) {
                held.close();
                throw e;
              }
              return held;
            });
    rows =
        Catalyst.withRows(
            origin,
            blocks.blocks(HeldEntry.ROWS).flatMap(block -> unpack(block, columns.size())).rdd());
  }

  /** The same columns, under the same attributes. */
  public Dataset<Row> rows() {
    return rows;
  }

  private static Iterator<Tuple2<long[], byte[]>> pack(
      Iterator<InternalRow> rows, StructType columns) {
    UnsafeProjection toUnsafe = UnsafeProjection.create(columns);
    return Pull.of(
        () -> {
          ByteArrayOutputStream block = new ByteArrayOutputStream();
          DataOutputStream out = new DataOutputStream(block);
          long count = 0;
          for (; block.size() < BLOCK_BYTES && rows.hasNext(); count++) {
            InternalRow row = rows.next();
            byte[] bytes =
                (row instanceof UnsafeRow ? (UnsafeRow) row : toUnsafe.apply(row)).getBytes();
            // Eight bytes, so that each row stays aligned.
            out.writeLong(bytes.length);
            out.write(bytes);
          }
          return count == 0 ? null : List.of(HeldEntry.ofRows(block.toByteArray(), count));
        });
  }

  private static Iterator<InternalRow> unpack(byte[] block, int columns) {
    ByteBuffer bytes = ByteBuffer.wrap(block);
    return Pull.of(
        () -> {
          if (!bytes.hasRemaining()) {
            return null;
          }
          int length = (int) bytes.getLong();
          UnsafeRow row = new UnsafeRow(columns);
          row.pointTo(block, Platform.BYTE_ARRAY_OFFSET + bytes.position(), length);
          bytes.position(bytes.position() + length);
          return List.of(row);
        });
  }

  @Override
  public void close() {
    blocks.close();
  }
}
