package io.lancemerge.examples;

import io.lancemerge.LanceTable;
import io.lancemerge.MergeResult;
import java.io.IOException;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Adds a vector column to a table, and fills it for the rows that are there. */
public final class EmbeddingBackfill {
  private static final int DIMENSIONS = 2;
  private static final Schema DOCUMENTS = Demo.schema(Demo.bigint("id"), Demo.text("body"));
  private static final Field ITEM =
      Field.nullable("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE));
  private static final Field EMBEDDING =
      new Field(
          "embedding", FieldType.nullable(new ArrowType.FixedSizeList(DIMENSIONS)), List.of(ITEM));

  private EmbeddingBackfill() {}

  static MergeResult backfill(LanceTable table, List<VectorSchemaRoot> idsAndEmbeddings) {
    return table
        .mergeInsert("id")
        .whenMatchedUpdateAll()
        .evolveSchema(true)
        .execute(idsAndEmbeddings);
  }

  /** Stands in for a model: a text's vector is its length and its number of words. */
  private static void embed(VectorSchemaRoot documents, VectorSchemaRoot out) {
    FixedSizeListVector vectors = (FixedSizeListVector) out.getVector("embedding");
    Float4Vector values = (Float4Vector) vectors.getDataVector();
    for (int row = 0; row < documents.getRowCount(); row++) {
      String body = documents.getVector("body").getObject(row).toString();
      out.getVector("id").copyFromSafe(row, row, documents.getVector("id"));
      vectors.setNotNull(row);
      values.setSafe(row * DIMENSIONS, body.length());
      values.setSafe(row * DIMENSIONS + 1, body.split(" ").length);
    }
    out.setRowCount(documents.getRowCount());
  }

  /** Takes the folder to create the table in, or else uses a temporary one. */
  public static void main(String[] args) throws IOException {
    try (BufferAllocator allocator = new RootAllocator();
        LanceTable table = LanceTable.create(Demo.tableUri(args, "documents"), DOCUMENTS)) {
      table.insert().execute(Demo.reader(allocator, DOCUMENTS, 1, "red fox", 2, "owl"));

      try (ArrowReader documents = table.scan().columns("id", "body").execute(allocator);
          VectorSchemaRoot embeddings =
              VectorSchemaRoot.create(Demo.schema(Demo.bigint("id"), EMBEDDING), allocator)) {
        while (documents.loadNextBatch()) {
          embeddings.allocateNew();
          embed(documents.getVectorSchemaRoot(), embeddings);
          System.out.println(backfill(table, List.of(embeddings)));
        }
      }
      Demo.print("Documents", table.scan());
    }
  }
}
