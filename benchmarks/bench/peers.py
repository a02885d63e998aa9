"""The worker process of the engines that run from Python: `python -m bench.peers ENGINE`."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import deltalake
import duckdb
import lance
import pyarrow as pa

from bench import CORES
from bench.protocol import DUCKDB_FILE, Job, Timing
from bench.workloads import DELTA, DUCKDB, FLOOR, PYLANCE, PYLANCE_DEFAULTS

# DuckDB and delta-rs can take many minutes for a feed.
_PATIENCE_SECONDS = 20

Rows: TypeAlias = pa.Table | pa.RecordBatchReader
Apply = Callable[[Rows], object]
Opener = Callable[[str, Job], AbstractContextManager[Apply]]


@contextmanager
def _pylance(path: str, job: Job) -> Iterator[Apply]:
    table = lance.dataset(path)

    def merge(rows: Rows) -> None:
        builder = table.merge_insert(job["keys"]).when_matched_update_all(job["condition"])
        if job["operation"] == "upsert":
            builder = builder.when_not_matched_insert_all()
        else:
            builder = builder.write_mode("rewrite_columns")
        builder.use_index(job["useIndex"]).execute(rows)

    others: dict[str, Apply] = {
        "insert": table.insert,
        "delete": lambda _: table.delete(job["condition"]),
        "set": lambda _: table.update(job["values"], job["condition"]),
    }
    yield others.get(job["operation"], merge)


@contextmanager
def _duckdb(path: str, job: Job) -> Iterator[Apply]:
    with duckdb.connect(Path(path, DUCKDB_FILE)) as sql:

        def apply(rows: Rows) -> None:
            sql.register("source", rows)
            if job["operation"] == "insert":
                sql.execute("INSERT INTO target FROM source")
                return
            values = ", ".join(f"{name} = source.{name}" for name in _values(rows, job))
            sql.execute(
                f"MERGE INTO target USING source ON {_equal_keys(job)}"
                f" WHEN MATCHED THEN UPDATE SET {values}"
                + (" WHEN NOT MATCHED THEN INSERT" if job["operation"] == "upsert" else "")
            )

        yield apply


@contextmanager
def _delta(path: str, job: Job) -> Iterator[Apply]:
    table = deltalake.DeltaTable(path)

    def merge(rows: Rows) -> None:
        builder = table.merge(
            rows,
            _equal_keys(job),
            source_alias="source",
            target_alias="target",
            # Only a source in memory lets delta-rs skip files by the range of its keys.
            streamed_exec=job["delivery"] == "stream",
        ).when_matched_update({name: f"source.{name}" for name in _values(rows, job)})
        if job["operation"] == "upsert":
            builder = builder.when_not_matched_insert_all()
        builder.execute()

    append = partial(deltalake.write_deltalake, table, mode="append")
    yield append if job["operation"] == "insert" else merge


def _values(rows: Rows, job: Job) -> list[str]:
    return [name for name in rows.schema.names if name not in job["keys"]]


def _equal_keys(job: Job) -> str:
    return " AND ".join(f"target.{key} = source.{key}" for key in job["keys"])


def _time_calls(opener: Opener, patience: float, path: str, job: Job, source: pa.Table) -> Timing:
    parts = [pa.table(batch) for batch in source.to_batches()] if job["feed"] else [source]
    calls = []
    start = time.perf_counter()
    with opener(path, job) as apply:
        for part in parts:
            before = time.perf_counter()
            apply(part.to_reader() if job["delivery"] == "stream" else part)
            after = time.perf_counter()
            calls.append(after - before)
            if after - start > patience:
                break
    return {"seconds": after - start, "calls": calls}


def _time_floor(path: str, job: Job, source: pa.Table) -> Timing:
    """Has Lance read the table's keys, then encode the source's rows, each on all cores."""
    table = lance.dataset(path)
    shares = min(CORES, len(source.to_batches()))
    share = -(-len(source) // shares)

    def read(fragment: lance.LanceFragment) -> None:
        for _ in fragment.to_batches(columns=job["keys"], batch_size=1 << 16):
            pass

    def encode(start: int) -> None:
        lance.fragment.write_fragments(source.slice(start, share), table)

    with ThreadPoolExecutor(CORES) as pool:
        start = time.perf_counter()
        list(pool.map(read, table.get_fragments()))
        middle = time.perf_counter()
        list(pool.map(encode, range(0, len(source), share)))
        end = time.perf_counter()
    phases = {"keys": middle - start, "rows": end - middle}
    return {"seconds": end - start, "calls": [], "phases": phases}


_ENGINES: dict[str, Callable[[str, Job, pa.Table], Timing]] = {
    PYLANCE: partial(_time_calls, _pylance, float("inf")),
    PYLANCE_DEFAULTS: partial(_time_calls, _pylance, float("inf")),
    DUCKDB: partial(_time_calls, _duckdb, _PATIENCE_SECONDS),
    DELTA: partial(_time_calls, _delta, _PATIENCE_SECONDS),
    FLOOR: _time_floor,
}


def main() -> None:
    run = _ENGINES[sys.argv[1]]
    source = pa.table({})
    # An IPC stream aligns buffers to 8 bytes, and pylance panics on such decimals.
    aligned = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.At64Byte)
    for line in sys.stdin:
        job: Job = json.loads(line)
        if job["table"] is None:
            source = pa.table({})
            if job["source"] is not None:
                source = pa.ipc.open_stream(pa.OSFile(job["source"]), options=aligned).read_all()
            print("{}", flush=True)
        else:
            print(json.dumps(run(job["table"], job, source)), flush=True)


if __name__ == "__main__":
    main()
