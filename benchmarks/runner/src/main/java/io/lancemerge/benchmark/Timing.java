package io.lancemerge.benchmark;

import io.lancemerge.MergeResult;
import io.lancemerge.Phase;
import io.lancemerge.WriteResult;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;

/** The clock of one run, which starts when this is made. */
final class Timing {
  private final long start = System.nanoTime();
  private final List<Double> calls = new ArrayList<>();
  private final List<WriteResult> results = new ArrayList<>();
  private final Map<String, Double> phases = new LinkedHashMap<>();
  private final List<Map<String, Object>> changes = new ArrayList<>();
  private double seconds;

  void call(Supplier<WriteResult> write) {
    calls.add(time(() -> results.add(write.get())));
  }

  /** The rows go into the reply, for the driver to check. */
  void readChanges(Supplier<List<Map<String, Object>>> read) {
    calls.add(time(() -> changes.addAll(read.get())));
  }

  void maintenance(Runnable work) {
    phases.merge("maintenance", time(work), Double::sum);
  }

  /** Counts the time since the last call too. */
  void extendToNow() {
    seconds = (System.nanoTime() - start) / 1e9;
  }

  /** Returns the driver's reply, with the results of all calls added up. */
  Map<String, Object> reply() {
    long spilled = 0;
    long scanned = 0;
    Map<String, Double> totals = new LinkedHashMap<>(phases);
    for (WriteResult result : results) {
      spilled += result.bytesSpilled();
      scanned += result instanceof MergeResult merge ? merge.numTargetRowsScanned() : 0;
      for (Phase phase : Phase.values()) {
        String name = phase.name().toLowerCase(Locale.ROOT);
        totals.merge(name, result.duration(phase).toNanos() / 1e9, Double::sum);
      }
    }
    return Map.ofEntries(
        Map.entry("seconds", seconds),
        Map.entry("calls", calls),
        Map.entry("changes", changes),
        Map.entry("phases", totals),
        Map.entry("bytesSpilled", spilled),
        Map.entry("rowsScanned", scanned));
  }

  private double time(Runnable work) {
    long before = System.nanoTime();
    work.run();
    long after = System.nanoTime();
    seconds = (after - start) / 1e9;
    return (after - before) / 1e9;
  }
}
