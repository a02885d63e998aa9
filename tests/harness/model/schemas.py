"""Random columns and schemas."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from random import Random

import pyarrow as pa

from harness.model.columns import DIMENSIONS, STRUCTS, Column, Kind

FILE_VERSIONS = ("2.0", "2.1", "2.2")

_NAMES = (
    *("id", "v", "tag", "size", "userName", "UPPER", "unit price", "größe", "名前", "select"),
    *("user", "source", "target", "a-b", "1st", 'say "hi"', "it's", "100%", "_x", "a/b", "[0]"),
)
_CHILD_NAMES = (*_NAMES, "x.y")
_KEYS = (
    *(pa.int64(), pa.int64(), pa.int32(), pa.uint64(), pa.uint32(), pa.string(), pa.string()),
    *(pa.large_string(), pa.binary(), pa.binary(4), pa.float64(), pa.decimal128(12, 2)),
    *(pa.date32(), pa.timestamp("us", "America/New_York"), pa.timestamp("ns")),
)
_SCALARS = (
    *_KEYS,
    *(pa.string(), pa.string(), pa.bool_(), pa.int8(), pa.uint16(), pa.float32()),
    *(pa.timestamp("s", "Asia/Kolkata"), pa.timestamp("ms", "UTC"), pa.large_binary()),
)
_FIXED_WIDTH = (pa.int8(), pa.int32(), pa.int64(), pa.float32(), pa.float64())
_INDICES = (
    *(pa.int8(), pa.int8(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16()),
    *(pa.int32(), pa.uint32(), pa.int64(), pa.uint64()),
)
_WEIGHTS = {
    Kind.SCALAR: 10,
    Kind.DICTIONARY: 6,
    Kind.JSON: 1.5,
    Kind.VECTOR: 2,
    Kind.POINT: 0.4,
    Kind.BLOB: 1,
    Kind.BLOB_V2: 1,
    Kind.STRUCT: 4,
    Kind.PACKED: 1.5,
    Kind.LIST: 2,
    Kind.LARGE_LIST: 0.5,
    Kind.MAP: 2,
}
_TOP_LEVEL_ONLY = (Kind.BLOB, Kind.BLOB_V2, Kind.POINT, Kind.PACKED)
_DEEPEST = 3


def storable(kind: Kind, version: str) -> bool:
    if kind in (Kind.MAP, Kind.BLOB_V2):
        return version >= "2.2"
    return kind is not Kind.BLOB or version < "2.2"


def new_name(random: Random, beside: Iterable[Column], depth: int = 0) -> str:
    taken = {column.name for column in beside}
    return random.choice([n for n in (_CHILD_NAMES if depth else _NAMES) if n not in taken])


def new_column(
    random: Random, name: str, version: str, depth: int = 0, kinds: Collection[Kind] = tuple(Kind)
) -> Column:
    """A column that files of this version can store."""
    choices = [
        kind
        for kind in kinds
        if storable(kind, version) and not (depth and kind in _TOP_LEVEL_ONLY)
    ]
    kind = random.choices(choices, [_WEIGHTS[kind] for kind in choices])[0]
    if depth == _DEEPEST:
        kind = Kind.SCALAR
    nulls = 0 if kind in STRUCTS and version == "2.0" else random.choice((0, 0.1, 0.1, 0.3, 0.9))
    column = Column(name, kind, nullable=random.random() < 0.9, nulls=nulls)
    match kind:
        case Kind.SCALAR:
            return replace(column, type=random.choice(_SCALARS), spread=random.choice((4, 1000)))
        case Kind.DICTIONARY:
            values = random.choice((pa.string(), pa.string(), pa.large_string(), pa.int64()))
            spread = random.choice((3, 100, 120, 120, 128, 200, 400))
            return replace(
                column, type=pa.dictionary(random.choice(_INDICES), values), spread=spread
            )
        case Kind.JSON:
            return replace(column, type=pa.string())
        case Kind.VECTOR:
            return replace(column, type=pa.list_(pa.float32(), DIMENSIONS), spread=4**DIMENSIONS)
        case Kind.BLOB | Kind.BLOB_V2:
            return replace(column, type=pa.large_binary(), spread=200)
    return replace(column, children=_children(random, kind, version, depth + 1))


def _children(random: Random, kind: Kind, version: str, depth: int) -> tuple[Column, ...]:
    if kind is Kind.POINT:
        return tuple(Column(axis, Kind.SCALAR, pa.float64(), nullable=False) for axis in "xy")
    if kind not in STRUCTS:
        name = "value" if kind is Kind.MAP else "item"
        if random.random() < 0.4:
            return (Column(name, Kind.SCALAR, pa.string(), spread=20),)
        return (new_column(random, name, version, depth),)
    children: list[Column] = []
    for _ in range(random.randint(1, 3)):
        name = new_name(random, children, depth)
        if kind is Kind.PACKED:
            types = (*_FIXED_WIDTH, pa.string()) if version >= "2.2" else _FIXED_WIDTH
            children.append(Column(name, Kind.SCALAR, random.choice(types)))
        else:
            children.append(new_column(random, name, version, depth))
    return tuple(children)


def new_schema(
    random: Random, version: str, most_values: int, kinds: Collection[Kind] = tuple(Kind)
) -> tuple[Column, ...]:
    columns: list[Column] = []
    for _ in range(random.choice((1, 1, 1, 2))):
        kind, key_type = Kind.SCALAR, random.choice(_KEYS)
        if random.random() < 0.06:
            kind, key_type = Kind.DICTIONARY, pa.dictionary(pa.int32(), pa.string())
        nullable, nulls = random.random() < 0.8, random.choice((0, 0, 0.05))
        columns.append(Column(new_name(random, columns), kind, key_type, (), nullable, True, nulls))
    for _ in range(random.randint(1, most_values)):
        columns.append(new_column(random, new_name(random, columns), version, kinds=kinds))
    random.shuffle(columns)
    return tuple(columns)
