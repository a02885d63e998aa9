"""Compares what was read with the model, in any order."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from harness.model.arrow import values_of
from harness.model.columns import Column
from harness.model.rows import Model, Row, Test


class Mismatch(Exception):
    """The table, or the outcome of a call, is not what the model says."""


def compare(what: str, found: Iterable[object], expected: Iterable[object]) -> None:
    # As text, since lists and structs cannot be hashed, nor NULL sorted.
    ours, theirs = sorted(map(repr, found)), sorted(map(repr, expected))
    if ours != theirs:
        extra, missing = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
        raise Mismatch(f"{what}: missing {_some(missing)}; unexpected {_some(extra)}")


def compare_rows(
    what: str, table: pa.Table, columns: Sequence[Column], rows: Iterable[Row]
) -> None:
    table.validate(full=True)
    found = zip(*(values_of(column, table) for column in columns), strict=True)
    names = [column.name for column in columns]
    compare(what, found, (tuple([row[name] for name in names]) for row in rows))


def compare_keys(what: str, table: pa.Table, model: Model, test: Test) -> None:
    keys = [column for column in model.columns if column.key]
    compare_rows(what, table, keys, filter(test, model.rows))


def _some(rows: Counter[str]) -> str:
    return f"{rows.total()} [{', '.join(row[:300] for row in list(rows)[:3])}]"
