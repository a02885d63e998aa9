"""Times merges on S3 behind a delay, checks their rows, and prints Markdown tables."""

import argparse
import functools
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

import lance
import pyarrow as pa
from bench import units
from harness.java import JavaError

from s3 import writers
from s3.latency import Proxy, Traffic, delayed
from s3.tables import NEW_ROWS, Layout, RemoteTable

LAYOUTS = (
    Layout(50),
    Layout(50, uuid_key=True, indexed=True),
    Layout(500),
    Layout(500, indexed=True),
    Layout(500, uuid_key=True),
    Layout(500, uuid_key=True, indexed=True),
)
# The merges through one handle that are reported, counted from 0.
TURNS = {0: "first", 1: "second", 3: "fourth"}
PARTS = ("upserts", "backfill", "writers")

Engine = Callable[[str, dict[str, str], pa.Table], AbstractContextManager[writers.Merge]]
Sample = tuple[float, Traffic]


@dataclass(frozen=True)
class Bench:
    proxy: Proxy
    ours: Engine
    runs: int

    def compare(self, table: RemoteTable, sources: Sequence[pa.Table], new_rows: int) -> list[str]:
        """For each source, the cells that compare the engines. Each uses one handle for all."""
        engines: list[Engine] = [self.ours, writers.pylance]
        samples: dict[tuple[int, Engine], list[Sample]] = defaultdict(list)
        for _ in range(self.runs):
            for engine in engines:
                with engine(table.uri, self.proxy.storage, table.upserts(1)[0]) as merge:
                    for turn, rows in enumerate(sources):
                        traffic = self.proxy.count_anew()
                        samples[turn, engine].append((_timed(merge, rows), traffic))
                table.check(sources, new_rows)
                table.restore()
        return [_cells(*(samples[turn, e] for e in engines)) for turn in range(len(sources))]

    def contend(self, table: RemoteTable, engine: Engine, processes: int, merges: int) -> str:
        """Each process upserts keys of its own, and rests for a second after each call."""
        sources, applied, seconds = table.upserts(processes * merges), [], []

        def write(number: int, merge: writers.Merge) -> None:
            for rows in sources[number::processes]:
                start = time.perf_counter()
                try:
                    merge(rows)
                    applied.append(rows)
                except (JavaError, OSError) as failure:
                    if not any(word in str(failure).lower() for word in ("conflict", "concurrent")):
                        raise
                seconds.append(time.perf_counter() - start)
                time.sleep(1)

        with ExitStack() as stack, ThreadPoolExecutor(processes) as pool:
            opened = [engine(table.uri, self.proxy.storage, sources[0]) for _ in range(processes)]
            list(pool.map(write, range(processes), [stack.enter_context(e) for e in opened]))
        table.check(applied, NEW_ROWS * len(applied))
        table.restore()
        typical, slowest = units.duration(statistics.median(seconds)), units.duration(max(seconds))
        return f"{len(sources) - len(applied)} of {len(sources)} | {typical} | {slowest}"


def _timed(merge: writers.Merge, rows: pa.Table) -> float:
    start = time.perf_counter()
    merge(rows)
    return time.perf_counter() - start


def _cells(ours: list[Sample], theirs: list[Sample]) -> str:
    def seconds(samples: list[Sample]) -> float:
        return statistics.median(seconds for seconds, _ in samples)

    def cell(samples: list[Sample]) -> str:
        requests = statistics.median_low(traffic.requests for _, traffic in samples)
        read = statistics.median(traffic.bytes_read for _, traffic in samples)
        trips = statistics.median_low(traffic.round_trips for _, traffic in samples)
        return f"{units.duration(seconds(samples))} / {requests:,} / {trips} / {units.size(read)}"

    return f"{units.times(seconds(theirs) / seconds(ours))} | {cell(ours)} | {cell(theirs)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/s3/run", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    add("-n", "--runs", type=int, default=5, help="runs of each engine (default: 5)")
    add("--rows", type=int, default=5_000_000, help="rows in each table (default: 5000000)")
    add("--merges", type=int, default=25, help="calls of each racing writer (default: 25)")
    add("--delay", type=float, default=30, help="milliseconds for each request (default: 30)")
    add("--library", type=Path, metavar="FILE", help="a native library to use instead of the jar's")
    arguments = parser.parse_args()
    # With its default pool, pylance fails to sort the keys of some indices.
    os.environ["LANCE_MEM_POOL_SIZE"] = str(2 << 30)
    say = functools.partial(print, flush=True)
    say(f"pylance {lance.__version__}. A cell is time / requests / round trips / bytes read.\n")

    with delayed(arguments.delay / 1000) as proxy:
        ours = functools.partial(writers.ours, library=arguments.library)
        bench = Bench(proxy, ours, arguments.runs)
        say("| Fragments, key, index | Merge | Speed against pylance | lance-merge | pylance |")
        say("| --- | --- | --: | --: | --: |")
        for layout in LAYOUTS if "upserts" in arguments.only else ():
            table, merges = RemoteTable(layout, arguments.rows), max(TURNS) + 1
            cells = bench.compare(table, table.upserts(merges), NEW_ROWS * merges)
            for turn, name in TURNS.items():
                say(f"| {layout} | {name} | {cells[turn]} |")
        table = RemoteTable(Layout(500), arguments.rows)
        if "backfill" in arguments.only:
            say(f"| {Layout(500)} | backfill | {bench.compare(table, [table.backfill()], 0)[0]} |")
        if "writers" in arguments.only:
            say("\n| Processes | Engine | Calls that fail | Median call | Slowest call |")
            say("| --: | --- | --: | --: | --: |")
            engines: dict[str, Engine] = {"lance-merge": ours, "pylance": writers.pylance}
            for processes in (2, 8):
                for name, engine in engines.items():
                    calls = bench.contend(table, engine, processes, arguments.merges)
                    say(f"| {processes} | {name} | {calls} |")


if __name__ == "__main__":
    main()
