package io.lancemerge.spark.internal.table;

import io.lancemerge.InvalidInputException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.TableOptions;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Relocation;
import io.lancemerge.internal.Schemas;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.JsonObject;
import io.lancemerge.internal.protocol.OpenOptions;
import io.lancemerge.internal.protocol.ReadStep;
import io.lancemerge.internal.protocol.Request;
import java.io.File;
import java.io.Serializable;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.UUID;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/**
 * How the driver and the executors reach a table. Its secrets travel only inside serialized tasks,
 * never in Spark's plans or properties, which the UI and the event log show.
 */
public final class TableLocation implements Serializable {
  private static final long serialVersionUID = 1L;

  /** A driver's handles remember what makes later merges faster. */
  private static final OpenTables ON_DRIVER = new OpenTables(16);

  /** The tasks of one query share a handle, so that an executor reads the manifest once. */
  private static final OpenTables IN_TASKS = new OpenTables(4);

  private final String uri;
  private final OpenOptions options;

  /** Nothing is read yet. */
  public TableLocation(String uri, TableOptions options) {
    this(uri, Access.get().openOptions(options));
  }

  /** With options that a catalog has added to. */
  public TableLocation(String uri, OpenOptions options) {
    options.checkSerializable();
    Relocation.checkSharedArrow("Spark");
    // Executors have working directories of their own.
    boolean isPath = !uri.isBlank() && !uri.matches("(?s)\\p{Alpha}[\\w+.-]+:/.*|~(/.*)?");
    this.uri = isPath ? new File(uri).getAbsolutePath() : uri;
    this.options = options;
  }

  /** On the driver: the table's handle. */
  public OpenTables.Lease open() {
    return ON_DRIVER.lease(List.of(uri, options), () -> TableHandle.open(uri, options));
  }

  /**
   * In a task: the table's handle. It is not kept for other queries, since a version's number says
   * nothing once a table has been written anew.
   */
  public OpenTables.Lease openFor(UUID query) {
    try {
      return IN_TASKS.lease(query, () -> TableHandle.open(uri, options));
    } catch (TableNotFoundException e) {
      throw new TableNotFoundException(
          ("Executor " + SparkEnv.get().executorId() + " cannot find the table that the driver")
              + (" opened. It must be on storage that they share: " + e.getMessage()),
          e);
    }
  }

  /** On the driver: runs one request. */
  public JsonObject call(Request request) {
    try (OpenTables.Lease table = open()) {
      return table.handle().call(request);
    }
  }

  /** The schema of a version, which is the latest if null. */
  public Schema schema(@Nullable Long version) {
    return Schemas.decode(call(Request.parts(ReadStep.describe(version))).text("schema"));
  }

  /** The last version that was committed by a time. */
  public long versionAt(long epochMicros) {
    return call(Request.history()).children("commits").stream()
        .filter(commit -> commit.number("timestampMicros") <= epochMicros)
        .mapToLong(commit -> commit.number("version"))
        .max()
        .orElseThrow(
            () ->
                Arguments.invalid(
                    "The table "
                        + this
                        + " has no version from "
                        + Instant.EPOCH.plus(epochMicros, ChronoUnit.MICROS)
                        + " or before"));
  }

  /** Whether there is a table now. */
  public boolean exists() {
    try {
      call(Request.version());
      return true;
    } catch (TableNotFoundException absent) {
      return false;
    }
  }

  /**
   * Creates an empty table. Returns false if there is one, which another job may have just made.
   */
  public boolean create(Schema schema) {
    ON_DRIVER.forget(List.of(uri, options));
    try {
      TableHandle.create(uri, schema, options).close();
      return true;
    } catch (InvalidInputException refused) {
      if (exists()) {
        return false;
      }
      throw refused;
    }
  }

  /** Undoes {@link #create}, unless something has been committed since. */
  public void removeIfNew() {
    call(Request.removeIfNew());
    ON_DRIVER.forget(List.of(uri, options));
  }

  /** Whether both name one table in the same way. */
  public boolean isSameTable(TableLocation other) {
    return plain(uri).equals(plain(other.uri));
  }

  private static String plain(String uri) {
    return uri.replaceFirst("^file:/+", "/").replaceFirst("/+$", "");
  }

  @Override
  public String toString() {
    return TableHandle.redact(uri);
  }
}
