"""Other tools, each writing a folder of Parquet files with its default settings."""

from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

Writer = Callable[[pa.Table, Path, Sequence[str]], None]
"""Writes rows into a new folder, partitioned by some columns."""


def _pyarrow(rows: pa.Table, folder: Path, by: Sequence[str]) -> None:
    pq.write_to_dataset(rows, folder, partition_cols=list(by))


def _pandas(rows: pa.Table, folder: Path, by: Sequence[str]) -> None:
    # After a sort the index is no longer a range, so pandas stores it as a column.
    frame = rows.to_pandas().sort_values("id", key=lambda ids: ids % 3)
    frame.to_parquet(folder, partition_cols=list(by))


def _polars(rows: pa.Table, folder: Path, by: Sequence[str]) -> None:
    polars.DataFrame(rows).write_parquet(folder, partition_by=list(by))


def _duckdb(rows: pa.Table, folder: Path, by: Sequence[str]) -> None:
    duckdb.from_arrow(rows).write_parquet(str(folder), partition_by=list(by))


WRITERS: dict[str, Writer] = {
    "pyarrow": _pyarrow,
    "pandas": _pandas,
    "polars": _polars,
    "duckdb": _duckdb,
}
