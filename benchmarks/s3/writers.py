"""A new process of each engine, with a table open in it from its first merge on."""

import functools
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import lance
import pyarrow as pa
from bench import CORES
from harness.java import UPSERT, Java

Merge = Callable[[pa.Table], object]
"""Upserts whole rows, or updates the column of narrower ones."""

Storage = tuple[tuple[str, str], ...]


@contextmanager
def ours(
    uri: str, storage: dict[str, str], sample: pa.Table, library: Path | None
) -> Iterator[Merge]:
    flags = [f"-Dlancemerge.library.path={library}"] if library else []
    with Java(flags) as java:

        def merge(uri: str, rows: pa.Table) -> object:
            calls = UPSERT if "v0" in rows.column_names else ["whenMatchedUpdateAll"]
            return java.table(uri, storage).merge(rows, calls, on=["key"])

        _warm_up(merge, sample)
        yield functools.partial(merge, uri)


@contextmanager
def pylance(uri: str, storage: dict[str, str], sample: pa.Table) -> Iterator[Merge]:
    os.environ["LANCE_CPU_THREADS"] = str(CORES)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:

        def merge(uri: str, rows: pa.Table) -> None:
            process.submit(_merge, uri, tuple(storage.items()), rows).result()

        _warm_up(merge, sample)
        yield functools.partial(merge, uri)


def _warm_up(merge: Callable[[str, pa.Table], object], sample: pa.Table) -> None:
    """Loads the engine's code, on a local table."""
    with tempfile.TemporaryDirectory() as folder:
        lance.write_dataset(sample, folder)
        merge(folder, sample)


@functools.cache
def _open(uri: str, storage: Storage) -> lance.LanceDataset:
    return lance.dataset(uri, storage_options=dict(storage))


def _merge(uri: str, storage: Storage, rows: pa.Table) -> None:
    builder = _open(uri, storage).merge_insert("key").when_matched_update_all()
    if "v0" in rows.column_names:
        builder.when_not_matched_insert_all().execute(rows)
    else:
        builder.write_mode("rewrite_columns").execute(rows)
