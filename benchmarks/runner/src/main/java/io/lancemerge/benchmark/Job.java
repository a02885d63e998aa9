package io.lancemerge.benchmark;

import io.lancemerge.WriteMode;
import java.util.List;
import java.util.Map;

/** A request from the driver, whose {@code protocol.py} describes the fields. */
record Job(
    String table,
    String source,
    String delivery,
    String operation,
    List<String> keys,
    String condition,
    Map<String, String> values,
    String sql,
    String scope,
    String latestBy,
    boolean useIndex,
    boolean feed,
    Long memoryLimit,
    WriteMode writeMode,
    Integer maintainEvery,
    boolean autoMaintenance) {}
