"""Looks at tables through pylance."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import lance
import pyarrow as pa


def validated(uri: str | Path, storage: Mapping[str, str] | None = None) -> lance.LanceDataset:
    """The latest version, once it has passed pylance's own checks."""
    dataset = lance.dataset(uri, storage_options=dict(storage or {}))
    dataset.validate()
    return dataset


def in_order(rows: pa.Table, keys: Sequence[str] = ("id",)) -> pa.Table:
    return rows.sort_by([(key, "ascending") for key in keys])


def stored(uri: str | Path, storage: Mapping[str, str] | None = None) -> pa.Table:
    """The rows of a valid table, ordered by its column id."""
    return in_order(validated(uri, storage).to_table())


def files(uri: Path) -> list[Path]:
    return sorted(path for path in uri.rglob("*") if path.is_file())
