"""Runs workloads: warms the engines, interleaves their runs and checks each result."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import lance
import numpy as np

from bench import BenchmarkError, units
from bench.protocol import Job
from bench.results import Results, Sample
from bench.store import Format, Store
from bench.worker import JAVA_ENGINES, Worker
from bench.workloads import DELTA, DUCKDB, FLOOR, VALUES, Workload

_WARM_UP_SCALE = 0.001
_JVM_WARM_UPS = 5
_FORMATS: dict[str, Format] = {DUCKDB: "duckdb", DELTA: "delta"}


@dataclass
class Bench:
    data: Path
    results: Results
    library: Path | None
    runs: int
    append: bool
    keep_workers: bool
    _started: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    _workers: dict[str, Worker] = field(default_factory=dict)

    def prepare(self, workload: Workload, engines: list[str]) -> None:
        for scale in (_WARM_UP_SCALE, self.results.scale):
            store, scaled = Store(self.data, scale, self.library), workload.scaled(scale)
            store.expected(scaled, scaled.change.merges)
            store.hashes(scaled.table)
            for engine in engines:
                store.table(scaled.table_for(engine), _format(engine))

    def measure(self, workload: Workload, engines: list[str]) -> None:
        store = Store(self.data, self.results.scale)
        scaled = workload.scaled(store.scale)
        taking_turns = [engine for engine in engines if engine not in _FORMATS]
        for engine in taking_turns:
            self._warm_up(engine, workload).send(_job(store, scaled, None))
        for table in {store.table(scaled.table_for(e), "lance") for e in taking_turns}:
            _read_into_page_cache(table)

        for _ in range(self.runs):
            for engine in taking_turns:
                self._record(workload, engine, store)
        for engine in taking_turns:
            self._retire(engine)
        # A slow peer's idle process would hold gigabytes during the other runs.
        for engine in (engine for engine in engines if engine in _FORMATS):
            self._warm_up(engine, workload).send(_job(store, scaled, None))
            _read_into_page_cache(store.table(scaled.table, _format(engine)))
            for _ in range(self.runs):
                self._record(workload, engine, store)
            self._retire(engine)

    def _record(self, workload: Workload, engine: str, store: Store) -> None:
        sample = self._run(self._workers[engine], store, workload.scaled(store.scale))
        self.results.add(workload.name, engine, sample, append=self.append)
        _print(workload, engine, sample)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _retire(self, engine: str) -> None:
        if engine in self._workers and not self.keep_workers:
            self._workers.pop(engine).close()

    def _warm_up(self, engine: str, workload: Workload) -> Worker:
        if engine not in self._workers:
            self._workers[engine] = Worker(engine, self.library)
        worker = self._workers[engine]
        store, small = Store(self.data, _WARM_UP_SCALE), workload.scaled(_WARM_UP_SCALE)
        worker.send(_job(store, small, None))
        for _ in range(_JVM_WARM_UPS if engine in JAVA_ENGINES else 1):
            with self._copy(store, small, engine) as table:
                worker.send(_set_up(worker, store, small, table))
        return worker

    def _run(self, worker: Worker, store: Store, workload: Workload) -> Sample:
        engine = worker.engine
        with self._copy(store, workload, engine) as table:
            job = _set_up(worker, store, workload, table)
            before = _sizes(table)
            timing, added_rss = worker.send_watched(job)
            calls = timing["calls"]
            sample = Sample(
                started=self._started,
                seconds=timing["seconds"],
                merges=len(calls),
                bytes_written=sum(
                    max(size - before.get(file, 0), 0) for file, size in _sizes(table).items()
                ),
                added_rss=added_rss if worker.fresh and not workload.reads_changes else None,
                bytes_spilled=timing.get("bytesSpilled"),
                rows_scanned=timing.get("rowsScanned"),
                phases=timing.get("phases", {}),
            )
            worker.fresh = False
            if workload.maintained:
                tenths = np.array_split(np.array(calls), 10)
                sample.tenths = [statistics.median(tenth.tolist()) for tenth in tenths]
            if workload.table.indexed:
                sample.coverage = _coverage(lance.dataset(table))
            if engine != FLOOR:
                # Only the slow peers may stop short of the last merge.
                merges = len(calls) if engine in _FORMATS else workload.change.merges
                found = store.found(workload.table, _format(engine), table)
                if found != (expected := store.expected(workload, merges)):
                    raise BenchmarkError(f"{engine} left wrong rows: {found}, not {expected}")
            if workload.reads_changes and not store.has_changes(workload, timing["changes"]):
                raise BenchmarkError(f"{engine} read other changes than those of the merge")
        return sample

    @contextmanager
    def _copy(self, store: Store, workload: Workload, engine: str) -> Iterator[Path]:
        # Hard links need the copy to be on the cache's file system.
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.data) as folder:
            table = Path(folder, "table")
            store.copy(workload.table_for(engine), _format(engine), table)
            yield table


def _format(engine: str) -> Format:
    return _FORMATS.get(engine, "lance")


def _set_up(worker: Worker, store: Store, workload: Workload, table: Path) -> Job:
    """Does what comes before the clock starts, and returns the job to time."""
    job = _job(store, workload, table)
    if workload.reads_changes:
        worker.send(job)
        job["operation"] = "changes"
    return job


def _job(store: Store, workload: Workload, table: Path | None) -> Job:
    return {
        "table": str(table) if table else None,
        "source": str(store.source(workload)) if workload.has_source else None,
        "delivery": workload.delivery,
        "operation": workload.operation,
        "keys": workload.table.keys,
        "condition": workload.condition,
        "values": VALUES,
        "sql": workload.sql,
        "scope": workload.change.scope,
        "latestBy": "v2" if workload.change.one_key else None,
        # An index on the key pays only for merges of few keys.
        "useIndex": workload.change.merges > 1 or workload.own_index,
        "feed": workload.change.merges > 1,
        "memoryLimit": workload.memory_limit,
        "writeMode": workload.write_mode,
        "maintainEvery": workload.maintain_every,
        "autoMaintenance": workload.auto_maintenance,
    }


def _sizes(folder: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}


def _read_into_page_cache(folder: Path) -> None:
    buffer = bytearray(1 << 20)
    for path in _sizes(folder):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _coverage(table: lance.LanceDataset) -> dict[str, float]:
    rows = {fragment.fragment_id: fragment.count_rows() for fragment in table.get_fragments()}
    coverage = {}
    for index in table.describe_indices():
        covered = {fragment for segment in index.segments for fragment in segment.fragment_ids}
        coverage[index.field_names[0]] = sum(rows.get(f, 0) for f in covered) / sum(rows.values())
    return coverage


def _print(workload: Workload, engine: str, sample: Sample) -> None:
    figures = [units.duration(sample.seconds), f"wrote {units.size(sample.bytes_written)}"]
    if sample.added_rss is not None:
        figures.append(f"added {units.size(sample.added_rss)} of RSS")
    if sample.rows_scanned is not None:
        figures.append(f"scanned {sample.rows_scanned:,} rows")
    figures += [f"{name} {units.duration(time)}" for name, time in sample.phases.items()]
    print(f"{workload.name:23} {engine:21} {', '.join(figures)}", flush=True)
