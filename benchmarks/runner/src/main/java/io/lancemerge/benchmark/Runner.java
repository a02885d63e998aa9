package io.lancemerge.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.lancemerge.LanceTable;
import io.lancemerge.MergeInsertBuilder;
import io.lancemerge.Source;
import io.lancemerge.TableOptions;
import io.lancemerge.WriteResult;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** The benchmark's worker process for lance-merge. It uses only the public API. */
public final class Runner {
  private Runner() {}

  /**
   * Answers each job on standard input with a line of JSON. {@code --sync} syncs to disk. With
   * {@code --index TABLE KEY...}, it only builds that index.
   */
  public static void main(String[] args) throws IOException {
    if (args.length > 0 && args[0].equals("--index")) {
      try (LanceTable table = LanceTable.open(args[1])) {
        table.createIndex(Arrays.copyOfRange(args, 2, args.length));
      }
    } else {
      serve(List.of(args).contains("--sync"));
    }
  }

  private static void serve(boolean sync) throws IOException {
    ObjectMapper json = new ObjectMapper();
    BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (BufferAllocator allocator = new RootAllocator();
        SourceRows rows = new SourceRows(allocator)) {
      for (String line = jobs.readLine(); line != null; line = jobs.readLine()) {
        Job job = json.readValue(line, Job.class);
        Map<String, Object> reply = Map.of();
        if (job.table() == null) {
          rows.load(job);
        } else {
          reply = run(job, sync, rows).reply();
        }
        System.out.println(json.writeValueAsString(reply));
      }
    }
  }

  private static Timing run(Job job, boolean sync, SourceRows rows) throws IOException {
    List<Source> sources = job.source() == null ? List.of() : rows.sources(job);
    TableOptions options =
        TableOptions.builder().syncToDisk(sync).autoMaintenance(job.autoMaintenance()).build();
    Timing timing = new Timing();
    try (LanceTable table = LanceTable.open(job.table(), options)) {
      switch (job.operation()) {
        case "delete" -> timing.call(() -> table.delete(job.condition()).execute());
        case "set" -> timing.call(() -> table.update(job.values(), job.condition()).execute());
        case "changes" -> {
          long latest = table.version();
          timing.readChanges(() -> table.changes(latest - 1, latest).toMaps());
        }
        default -> writeAll(table, job, sources, timing);
      }
    }
    if (job.autoMaintenance()) {
      // Any upkeep that closing the table waits for belongs to the feed.
      timing.extendToNow();
    }
    return timing;
  }

  private static void writeAll(LanceTable table, Job job, List<Source> sources, Timing timing) {
    int done = 0;
    for (Source source : sources) {
      timing.call(() -> write(table, job, source));
      done++;
      if (job.maintainEvery() != null && done % job.maintainEvery() == 0) {
        timing.maintenance(() -> maintain(table));
      }
    }
  }

  private static WriteResult write(LanceTable table, Job job, Source source) {
    if (job.operation().equals("insert")) {
      return table.insert().execute(source);
    }
    if (job.sql() != null) {
      return table.merge(job.sql()).execute(source);
    }
    MergeInsertBuilder merge = table.mergeInsert(job.keys().toArray(String[]::new));
    merge =
        job.condition() == null
            ? merge.whenMatchedUpdateAll()
            : merge.whenMatchedUpdateAll(job.condition());
    if (job.operation().equals("upsert")) {
      merge = merge.whenNotMatchedInsertAll();
    } else if (job.operation().equals("sync")) {
      merge = merge.scope(job.scope()).whenNotMatchedInsertAll().whenNotMatchedBySourceDelete();
    }
    if (job.latestBy() != null) {
      merge = merge.latestBy(job.latestBy());
    }
    if (job.memoryLimit() != null) {
      merge = merge.memoryLimit(job.memoryLimit());
    }
    if (job.writeMode() != null) {
      merge = merge.writeMode(job.writeMode());
    }
    return merge.execute(source);
  }

  private static void maintain(LanceTable table) {
    table.compact();
    table.optimizeIndices();
    table.cleanup(Duration.ZERO);
  }
}
