package io.lancemerge.internal;

import io.lancemerge.internal.protocol.JsonObject;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Hands the engine's log records to SLF4J, on the threads that make calls.
 *
 * <p>Rust's {@code info} becomes DEBUG and anything finer becomes TRACE, because Lance reports
 * routine work at {@code info}, which most applications have switched on.
 */
final class EngineLog {
  private static final Logger LOG = LoggerFactory.getLogger("io.lancemerge.engine");

  private static final int OFF = 0;
  private static final int ERROR = 1;
  private static final int WARN = 2;
  private static final int INFO = 3;
  private static final int DEBUG = 4;

  private EngineLog() {}

  /** Tells the engine which records are wanted now. */
  static void syncLevel() {
    Native.setLogLevel(wantedLevel());
  }

  static void forward() {
    byte[] records = Native.drainLogs();
    if (records != null) {
      for (Object record : (List<?>) Objects.requireNonNull(Json.decode(records))) {
        log(new JsonObject(record));
      }
    }
  }

  private static int wantedLevel() {
    if (LOG.isTraceEnabled()) {
      return DEBUG;
    }
    if (LOG.isDebugEnabled()) {
      return INFO;
    }
    if (LOG.isWarnEnabled()) {
      return WARN;
    }
    return LOG.isErrorEnabled() ? ERROR : OFF;
  }

  private static void log(JsonObject record) {
    String line = record.text("target") + ": " + record.text("message");
    switch ((int) record.number("level")) {
      case ERROR:
        LOG.error(line);
        break;
      case WARN:
        LOG.warn(line);
        break;
      case INFO:
        LOG.debug(line);
        break;
      default:
        LOG.trace(line);
    }
  }
}
