"""The reasons for which the library may refuse a call. Any other error fails the seed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from harness.java import JavaError
from harness.model.columns import BLOBS, LISTS, STRUCTS, Column, Kind
from harness.model.rows import Model, Row
from harness.model.schemas import storable


@dataclass(frozen=True)
class Refusal:
    reason: str
    pattern: str
    """What the message must say, so that another error of the same type does not pass."""
    kinds: tuple[str, ...] = ("InvalidInputException", "UnsupportedTableException")
    required: bool = False

    def explains(self, error: JavaError) -> bool:
        message = str(error).split("\n\tat ")[0]
        return error.kind in self.kinds and bool(re.search(self.pattern, message, re.IGNORECASE))


_UNSTORABLE = "Lance cannot store these rows|Packed struct encoder"

FULL_DICTIONARY = Refusal("a dictionary's values outgrow its index type", "different values")
NOT_NULL = Refusal("NULL in a NOT NULL column", "NOT NULL", ("InvalidInputException",), True)
NULL_STRUCT = Refusal("a NULL struct, which 2.0 files cannot store", "struct")
NULL_IN_PACKED = Refusal("NULL in a packed struct, which Lance cannot store", _UNSTORABLE)
PACKED_CHILD = Refusal("a child added to a packed struct", "packed", required=True)
OLD_BLOB = Refusal("a blob that cannot be carried over", "blob", ("UnsupportedTableException",))
NEW_TYPE = Refusal("a new column that the file version cannot store", f"blob|map|{_UNSTORABLE}")
FRAGILE_INDEX = Refusal("an index that a deferred remap would break", "defer_index_remap.*drop")
WIDENED_INDEX = Refusal("an index to rebuild after a deferred remap", "widenTypes cannot build")
WIDENED_ONCE = Refusal(
    "a widening insert of a one-shot stream lost a race", "one-shot", ("CommitConflictException",)
)


def of_rewriting(model: Model, version: str) -> list[Refusal]:
    """For a call that may write any of the table's rows again."""
    found = set()
    for column in model.columns:
        for part in column.walk():
            if part.kind is Kind.DICTIONARY and _outgrown(part):
                found.add(FULL_DICTIONARY)
        if column.has(*STRUCTS):
            for part in _nulls(column, [row[column.name] for row in model.rows]):
                if part.kind in STRUCTS and version == "2.0":
                    found.add(NULL_STRUCT)
                if column.kind is Kind.PACKED and part is not column:
                    found.add(NULL_IN_PACKED)
    return sorted(found, key=lambda refusal: refusal.reason)


def of_writing(after: Model, written: Sequence[Row], version: str) -> list[Refusal]:
    breaks_not_null = any(
        not part.nullable
        for column in after.columns
        for part in _nulls(column, [row[column.name] for row in written])
    )
    return of_rewriting(after, version) + [NOT_NULL] * breaks_not_null


def of_adding(column: Column, version: str) -> list[Refusal]:
    fits = all(storable(part.kind, version) for part in column.walk())
    if column.kind is Kind.PACKED and version != "2.2":
        fits &= all(child.type != pa.string() for child in column.children)
    return [] if fits else [NEW_TYPE]


def of_updating(model: Model, assigned: Sequence[str], mode: str) -> list[Refusal]:
    """Moving a row needs its other columns, and rewriting a column needs its other rows."""
    blobs = {column.name for column in model.columns if column.has(*BLOBS)}
    can_move = mode != "REWRITE_COLUMNS" and blobs <= set(assigned)
    can_stay = mode != "REWRITE_ROWS" and bool(assigned) and blobs.isdisjoint(assigned)
    return [OLD_BLOB] if blobs and not (can_move or can_stay) else []


def _outgrown(column: Column) -> bool:
    """Deleted values count, since files keep them, and NULL may take an index too."""
    index = column.type.index_type
    bits: int = index.bit_width - str(index).startswith("int")
    return len(column.drawn) + 1 >= 1 << bits


def _nulls(column: Column, values: list[Any]) -> Iterator[Column]:
    """The parts of the column that are NULL somewhere under a parent that is not."""
    present = [value for value in values if value is not None]
    if len(present) < len(values):
        yield column
    for child in column.children:
        if column.kind in STRUCTS:
            yield from _nulls(child, [value[child.name] for value in present])
        else:
            items = [item for value in present for item in value]
            yield from _nulls(child, items if column.kind in LISTS else [v for _, v in items])
