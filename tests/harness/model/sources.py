"""Random sources for our calls: their columns, their batches and the way they are handed over."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.java import Source, write_arrow
from harness.model import refusals
from harness.model.arrow import to_table
from harness.model.columns import STRUCTS, Column, Kind, paths
from harness.model.refusals import Refusal
from harness.model.rows import Model, Row, edited
from harness.model.schemas import FILE_VERSIONS, new_column, new_name
from harness.model.world import World

_KINDS = ("LIST", "LIST", "SUPPLIER", "ONE_SHOT", "PARTITIONED", "ARROW_FILES", "PARQUET")
_WIDER = {
    pa.int8(): (pa.int16(), pa.int64()),
    pa.int16(): (pa.int32(),),
    pa.int32(): (pa.int64(),),
    pa.uint16(): (pa.uint32(), pa.int32()),
    pa.uint32(): (pa.uint64(),),
    pa.float32(): (pa.float64(),),
    pa.decimal128(12, 2): (pa.decimal128(13, 2), pa.decimal128(30, 2)),
}


@dataclass(frozen=True)
class Shape:
    """The columns of a source. If it changes the table's, `evolved` has the new ones."""

    columns: Sequence[Column]
    evolved: Sequence[Column] = ()
    refusals: Sequence[Refusal] = ()
    option: str = "evolveSchema"
    """What allows that change."""

    def applied_to(self, model: Model) -> Model:
        return model.reshaped(self.evolved) if self.evolved else model


@dataclass(frozen=True)
class Feed:
    source: Source
    rows: list[Row]
    text: str


def whole(world: World) -> Shape:
    """All columns, some of them as plain types."""
    columns = [c.plain() if world.chance(0.3) else c for c in world.model.columns]
    # A plain column is nullable at every depth, but must not bring NULL where none is allowed.
    return Shape(list(map(_without_nulls, columns, world.model.columns)))


def partial(world: World) -> Shape:
    """The keys and some other columns. A struct may lack a child."""
    values = [column.name for column in world.model.values]
    chosen = world.random.sample(values, world.random.randint(1, max(1, len(values) - 1)))
    columns: Sequence[Column] = [c for c in whole(world).columns if c.key or c.name in chosen]
    children = [
        (*path, world.random.choice(column.children).name)
        for path, column in paths(columns)
        if column.kind in (Kind.STRUCT, Kind.PACKED) and len(column.children) > 1
    ]
    if children and world.chance(0.4):
        columns = edited(columns, world.random.choice(children), lambda _: ())
    return Shape(columns)


def evolving(world: World, shape: Shape) -> Shape:
    """With a new column, or a new child of a struct."""
    random, model, version = world.random, world.model, world.file_version
    given = {path for path, _ in paths(shape.columns)}
    structs = [
        (path, column)
        for path, column in paths(model.columns)
        if column.kind in (Kind.STRUCT, Kind.PACKED) and path in given
    ]
    if not structs or world.chance(0.4):
        meant_for = random.choice(FILE_VERSIONS) if world.chance(0.3) else version
        new = new_column(random, new_name(random, model.columns), meant_for)
        evolved: Sequence[Column] = [*model.columns, new.decoded()]
        return Shape([*shape.columns, new], evolved, refusals.of_adding(new, version))
    path, parent = random.choice(structs)
    new = new_column(random, new_name(random, parent.children, len(path)), version, len(path))

    def with_child(columns: Sequence[Column], child: Column) -> Sequence[Column]:
        return edited(columns, path, lambda old: [replace(old, children=(*old.children, child))])

    evolved = with_child(model.columns, new.decoded())
    refused = [refusals.PACKED_CHILD] if parent.kind is Kind.PACKED else []
    return Shape(with_child(shape.columns, new), evolved, refused)


def widening(world: World, shape: Shape) -> Shape | None:
    """With a wider type for a key, another column or a struct's child, if there is a narrow one."""
    given = {path for path, _ in paths(shape.columns)}
    narrow = [
        (path, column)
        for path, column in paths(world.model.columns)
        if column.kind is Kind.SCALAR and column.type in _WIDER and path in given
    ]
    if not narrow:
        return None
    path, column = world.random.choice(narrow)
    wider = world.random.choice(_WIDER[column.type])

    def widened(columns: Sequence[Column]) -> Sequence[Column]:
        return edited(columns, path, lambda old: [replace(old, type=wider)])

    return Shape(widened(shape.columns), widened(world.model.columns), option="widenTypes")


def feed(world: World, shape: Shape, keys: Callable[[int], list[int]]) -> Feed:
    """Rows in up to four batches. In a list, they share their dictionaries."""
    random = world.random
    kind = random.choice(_KINDS)
    if kind == "PARQUET" and not all(map(_fits_parquet, shape.columns)):
        kind = "ARROW_FILES"
    if kind == "PARQUET" and shape.evolved and any(map(_has_seconds, shape.columns)):
        kind = "ARROW_FILES"
    size = world.size()
    count = 1 if size == 1 else random.randint(1, 4)
    numbers = keys(count * size)
    step = len(numbers) if kind == "LIST" else size
    parts = [world.rows(shape.columns, numbers[i : i + step]) for i in range(0, count * size, step)]
    if shape.evolved:
        # The schema changes only if a row does.
        parts[-1][-1] = parts[-1][-1] | _new_key(world)
    columns = random.sample(shape.columns, len(shape.columns))
    tables = [to_table(columns, part) for part in parts]
    source = Source(kind, _write(kind, tables, size, Path(tempfile.mkdtemp(dir=world.folder))))
    text = f"{kind} of {count} x {size} rows ({', '.join(map(str, columns))})"
    return Feed(source, [row for part in parts for row in part], text)


def _new_key(world: World) -> Row:
    return world.rows([], world.new_keys(1))[0]


def _without_nulls(source: Column, table: Column) -> Column:
    children = tuple(map(_without_nulls, source.children, table.children))
    return replace(source, children=children, nulls=source.nulls if table.nullable else 0)


def _fits_parquet(column: Column) -> bool:
    """pyarrow cannot write a NULL vector, nor a NULL struct over a child that is NOT NULL."""
    return not column.has(Kind.VECTOR, Kind.BLOB_V2) and not any(
        part.kind in STRUCTS and not all(child.nullable for child in part.children)
        for part in column.walk()
    )


def _has_seconds(column: Column) -> bool:
    """Parquet has no such unit, so a column added from it would get another type."""
    return any(getattr(part.type, "unit", None) == "s" for part in column.walk())


def _write(kind: str, tables: Sequence[pa.Table], batch_rows: int, folder: Path) -> list[Path]:
    if kind in ("SUPPLIER", "ONE_SHOT"):
        with pa.ipc.new_stream(folder / "all.arrows", tables[0].schema) as writer:
            for table in tables:
                writer.write_table(table)
        return [folder / "all.arrows"]
    files = [folder / f"part-{number}" for number in range(len(tables))]
    for file, table in zip(files, tables, strict=True):
        if kind == "PARQUET":
            pq.write_table(table, file)
        else:
            write_arrow(file, table, batch_rows)
    return files
