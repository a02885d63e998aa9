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
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** The benchmark's worker process for lance-merge. It uses only the public API. */
public final class Runner {
  private Runner() {}

  /** Answers each job on standard input with a line of JSON. {@code --sync} syncs to disk. */
  public static void main(String[] args) throws IOException {
    TableOptions options =
        TableOptions.builder().syncToDisk(List.of(args).contains("--sync")).build();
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
          reply = run(job, options, rows.sources(job)).reply();
        }
        System.out.println(json.writeValueAsString(reply));
      }
    }
  }

  private static Timing run(Job job, TableOptions options, List<Source> sources) {
    Timing timing = new Timing();
    try (LanceTable table = LanceTable.open(job.table(), options)) {
      int done = 0;
      for (Source source : sources) {
        timing.call(() -> write(table, job, source));
        done++;
        if (job.maintainEvery() != null && done % job.maintainEvery() == 0) {
          timing.maintenance(() -> maintain(table));
        }
      }
    }
    return timing;
  }

  private static WriteResult write(LanceTable table, Job job, Source source) {
    if (job.operation().equals("insert")) {
      return table.insert().execute(source);
    }
    MergeInsertBuilder merge = table.mergeInsert(job.keys().toArray(String[]::new));
    merge =
        job.condition() == null
            ? merge.whenMatchedUpdateAll()
            : merge.whenMatchedUpdateAll(job.condition());
    if (job.operation().equals("upsert")) {
      merge = merge.whenNotMatchedInsertAll();
    }
    if (job.memoryLimit() != null) {
      merge = merge.memoryLimit(job.memoryLimit());
    }
    return merge.execute(source);
  }

  private static void maintain(LanceTable table) {
    table.compact();
    table.optimizeIndices();
    table.cleanup(Duration.ZERO);
  }
}
