"""What the scenarios share: a place for tables, JVMs, and a rival compactor."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import lance
import numpy as np
import pyarrow as pa

from harness import checks, s3
from harness.java import Java, Table

T = TypeVar("T")
Figures = dict[str, object]


@dataclass(frozen=True)
class Setting:
    folder: Path
    full: bool
    storage: Mapping[str, str]

    def size(self, short: int, full: int) -> int:
        return full if self.full else short

    def create(self, rows: pa.Table, **options: Any) -> str:
        """Writes a new table with pylance, and returns its URI."""
        uri = f"{f's3://{s3.BUCKET}' if self.storage else self.folder}/{uuid.uuid4()}.lance"
        lance.write_dataset(rows, uri, storage_options=dict(self.storage), **options)
        return uri

    def open(self, uri: str) -> lance.LanceDataset:
        return lance.dataset(uri, storage_options=dict(self.storage))

    def read(self, uri: str) -> pa.Table:
        return checks.stored(uri, self.storage)

    @contextmanager
    def writers(self, uri: str, count: int) -> Iterator[list[Table]]:
        """The table, open in several JVMs."""
        with ExitStack() as stack:
            tables = [stack.enter_context(Java()).table(uri, self.storage) for _ in range(count)]
            together(tables, lambda _, table: table.call("version"))
            yield tables

    def compact(self, uri: str, **options: Any) -> bool:
        """Compacts with pylance, and says whether that committed."""
        try:
            return bool(self.open(uri).optimize.compact_files(**options).fragments_removed)
        except OSError as error:
            if "conflict" in str(error).lower():
                return False
            raise


def counters(ids: Sequence[object] | np.ndarray, value: int) -> pa.Table:
    return pa.table({"id": ids, "v": np.full(len(ids), value)})


def together(tables: Sequence[Table], work: Callable[[int, Table], T]) -> list[T]:
    """Calls `work` for all writers at once, with each one's number."""
    with ThreadPoolExecutor(len(tables)) as pool:
        return list(pool.map(work, range(len(tables)), tables))


@contextmanager
def repeating(action: Callable[[], T], pause: float) -> Iterator[Future[list[T]]]:
    """Repeats an action in the background until the block ends. The future then has its results."""
    stop = threading.Event()

    def loop() -> list[T]:
        results = [action()]
        while not stop.wait(pause):
            results.append(action())
        return results

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(loop)
        finally:
            stop.set()
