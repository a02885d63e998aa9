"""A column's description, from which its Arrow field and its random values follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import pyarrow as pa

Path = tuple[str, ...]

DIMENSIONS = 8


class Kind(Enum):
    SCALAR = auto()
    DICTIONARY = auto()
    JSON = auto()
    VECTOR = auto()
    POINT = auto()
    BLOB = auto()
    """Bytes marked with lance-encoding:blob, for files before 2.2."""
    BLOB_V2 = auto()
    STRUCT = auto()
    PACKED = auto()
    LIST = auto()
    LARGE_LIST = auto()
    MAP = auto()


STRUCTS = (Kind.STRUCT, Kind.PACKED, Kind.POINT)
LISTS = (Kind.LIST, Kind.LARGE_LIST)
BLOBS = (Kind.BLOB, Kind.BLOB_V2)


@dataclass(frozen=True)
class Column:
    """A column, or a child of one. A map has one child, its value; its keys are text."""

    name: str
    kind: Kind
    type: pa.DataType = None
    """The type of a column without children. For JSON and blobs, that of the text or bytes."""
    children: tuple["Column", ...] = ()
    nullable: bool = True
    key: bool = False
    nulls: float = 0.0
    """The share of NULL among new values."""
    spread: int = 1000
    """How many different values there are to choose from."""
    origin: Kind | None = None
    """For a plain column, the kind of the table's column, which its values must suit."""
    drawn: set[object] = field(default_factory=set, compare=False)
    """Every value that a dictionary was ever offered. Copies of the column share the set."""
    identity: object = field(default_factory=object, compare=False, repr=False)
    """Stays the same when the column gets another name or type."""

    def __str__(self) -> str:
        inner = ", ".join(map(str, self.children)) or str(self.type)
        text = (
            inner if self.kind in (Kind.SCALAR, Kind.DICTIONARY) else f"{self.kind.name}<{inner}>"
        )
        return f"{self.name!r}: {text}{'' if self.nullable else ' NOT NULL'}{' KEY' * self.key}"

    @property
    def value_type(self) -> pa.DataType:
        return self.type.value_type if self.kind is Kind.DICTIONARY else self.type

    @property
    def is_crowded(self) -> bool:
        """Whether it has a dictionary with 8-bit indices and many values."""
        return any(
            part.kind is Kind.DICTIONARY and part.type.bit_width == 8 and part.spread >= 100
            for part in self.walk()
        )

    def walk(self) -> Iterator["Column"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def has(self, *kinds: Kind) -> bool:
        return any(part.kind in kinds for part in self.walk())

    def decoded(self) -> "Column":
        """The column that evolveSchema makes of this one: nullable, and without dictionaries."""
        return replace(
            self,
            kind=Kind.SCALAR if self.kind is Kind.DICTIONARY else self.kind,
            type=self.value_type,
            children=tuple(child.decoded() for child in self.children),
            nullable=True,
        )

    def plain(self) -> "Column":
        """The same values as a source would give them that knows nothing of Lance."""
        kinds = dict.fromkeys((Kind.JSON, *BLOBS), Kind.SCALAR) | dict.fromkeys(
            STRUCTS, Kind.STRUCT
        )
        column = self.decoded()
        children = tuple(child.plain() for child in self.children)
        kind = kinds.get(column.kind, column.kind)
        return replace(column, kind=kind, children=children, origin=self.kind)


def paths(columns: Sequence[Column], parent: Path = ()) -> Iterator[tuple[Path, Column]]:
    """The columns, and the children that a filter or an index can name."""
    for column in columns:
        yield (*parent, column.name), column
        if column.kind is Kind.STRUCT:
            yield from paths(column.children, (*parent, column.name))


def value_at(row: Any, path: Path) -> Any:
    for name in path:
        row = None if row is None else row[name]
    return row


def quoted(path: Path, quote: str = "`") -> str:
    return ".".join(quote + name.replace(quote, 2 * quote) + quote for name in path)
