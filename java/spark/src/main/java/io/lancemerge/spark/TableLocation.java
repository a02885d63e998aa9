package io.lancemerge.spark;

import io.lancemerge.InvalidInputException;
import io.lancemerge.TableNotFoundException;
import io.lancemerge.TableOptions;
import io.lancemerge.internal.Access;
import io.lancemerge.internal.TableHandle;
import io.lancemerge.internal.protocol.OpenOptions;
import java.io.File;
import java.io.Serializable;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * How the driver and the executors reach a table. Its secrets travel only inside serialized tasks,
 * never in Spark's configuration, plans or properties, which the UI and the event log show.
 */
final class TableLocation implements Serializable {
  private static final long serialVersionUID = 1L;

  private final String uri;
  private final OpenOptions options;

  TableLocation(String uri, TableOptions options) {
    // Executors have working directories of their own.
    boolean isPath = !uri.isBlank() && !uri.matches("(?s)\\p{Alpha}[\\w+.-]+:/.*|~(/.*)?");
    this.uri = isPath ? new File(uri).getAbsolutePath() : uri;
    this.options = Access.get().openOptions(options);
  }

  TableHandle open() {
    return TableHandle.open(uri, options);
  }

  TableHandle openOrCreate(Schema schema) {
    try {
      return open();
    } catch (TableNotFoundException absent) {
      return create(schema);
    }
  }

  private TableHandle create(Schema schema) {
    try {
      return TableHandle.create(uri, schema, options);
    } catch (InvalidInputException refused) {
      // Another job may have just created it.
      try {
        return open();
      } catch (TableNotFoundException absent) {
        throw refused;
      }
    }
  }

  @Override
  public String toString() {
    return TableHandle.redact(uri);
  }
}
