package io.lancemerge.spark.internal.source;

import io.lancemerge.internal.Arguments;
import io.lancemerge.spark.internal.compat.Scala;
import io.lancemerge.spark.internal.table.TableLocation;
import io.lancemerge.spark.internal.write.SourceOptions;
import io.lancemerge.spark.internal.write.TableWriter;
import java.util.Map;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SaveMode;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.CreatableRelationProvider;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.sources.StreamSinkProvider;
import org.apache.spark.sql.streaming.OutputMode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * The format {@code lance-merge}. Writes and streams come through Spark's older interfaces, which
 * alone offer every save mode, and a Dataset whose columns are not the table's.
 */
public final class LanceMergeSource
    implements DataSourceRegister, TableProvider, CreatableRelationProvider, StreamSinkProvider {
  @Override
  public String shortName() {
    return "lance-merge";
  }

  /**
   * Spark asks before a write too, when there may be no table. It goes by the table's own schema.
   */
  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    return new StructType();
  }

  @Override
  public Table getTable(StructType schema, Transform[] partitioning, Map<String, String> given) {
    Redaction.hideInPlans(given.keySet());
    SourceOptions options = new SourceOptions(given);
    return new SparkTable(options.location(), options.version(), options);
  }

  @Override
  public boolean supportsDataType(DataType type) {
    return true;
  }

  @Override
  public BaseRelation createRelation(
      SQLContext context,
      SaveMode mode,
      scala.collection.immutable.Map<String, String> given,
      Dataset<Row> rows) {
    SourceOptions options = new SourceOptions(Scala.options(given));
    TableLocation location = options.location();
    // The default mode cannot be told from one that was asked for, and a merge expects a table.
    boolean needsNoTable =
        mode == SaveMode.Ignore || (mode == SaveMode.ErrorIfExists && !options.isMerge());
    if (!needsNoTable || !location.exists()) {
      DatasetWrite.run(
          location,
          options,
          rows,
          mode == SaveMode.Overwrite,
          TableWriter.IfMissing.CREATE_IF_WRITTEN);
    } else if (mode == SaveMode.ErrorIfExists) {
      throw Scala.rethrow(
          new AnalysisException(
              "PATH_ALREADY_EXISTS", Scala.map(Map.of("outputPath", location.toString()))));
    }
    return new BaseRelation() {
      @Override
      public SQLContext sqlContext() {
        return context;
      }

      @Override
      public StructType schema() {
        return rows.schema();
      }
    };
  }

  @Override
  public Sink createSink(
      SQLContext context,
      scala.collection.immutable.Map<String, String> given,
      scala.collection.immutable.Seq<String> partitions,
      OutputMode mode) {
    return createSink(context, given, (scala.collection.Seq<String>) partitions, mode);
  }

  /** The same method as Spark for Scala 2.12 calls it. */
  public Sink createSink(
      SQLContext context,
      scala.collection.immutable.Map<String, String> given,
      scala.collection.Seq<String> partitions,
      OutputMode mode) {
    if (partitions.iterator().hasNext()) {
      throw Arguments.invalid("A Lance table has no partitions; leave out partitionBy");
    }
    Map<String, String> options = Scala.options(given);
    Redaction.hideInPlans(options.keySet());
    return new StreamSink(new SourceOptions(options), mode);
  }
}
