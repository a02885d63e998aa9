"""The model: what a table should hold, and what a write should make of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.model.columns import STRUCTS, Column, Path

Row = dict[str, Any]
Test = Callable[[Row], bool]


@dataclass(frozen=True)
class Model:
    """One version of a table. Versions share their rows, so a row is never changed."""

    columns: tuple[Column, ...]
    rows: Sequence[Row] = ()

    @property
    def keys(self) -> list[str]:
        return [column.name for column in self.columns if column.key]

    @property
    def values(self) -> list[Column]:
        return [column for column in self.columns if not column.key]

    def keys_of(self, rows: Iterable[Row]) -> list[tuple[Any, ...]]:
        keys = self.keys
        return [tuple([row[name] for name in keys]) for row in rows]

    def holding(self, rows: Iterable[Row]) -> "Model":
        return replace(self, rows=list(rows))

    def new_rows(self, source: Iterable[Row]) -> list[Row]:
        return [assigned(self.columns, None, row) for row in source]

    def reshaped(self, columns: Iterable[Column]) -> "Model":
        """With columns or children added, which are NULL, or dropped."""
        model = Model(tuple(columns))
        return model.holding(model.new_rows(self.rows))


def assigned(columns: Sequence[Column], old: Row | None, new: Row) -> Row:
    """Columns and struct children that `new` lacks keep their old values."""
    row = {}
    for column in columns:
        before = old[column.name] if old else None
        value = new.get(column.name, before)
        if value is not None and column.kind in STRUCTS:
            value = assigned(column.children, before, value)
        row[column.name] = value
    return row


def edited(
    columns: Sequence[Column], path: Path, edit: Callable[[Column], Iterable[Column]]
) -> tuple[Column, ...]:
    """The columns, with whatever `edit` returns in place of the one at `path`."""
    result: list[Column] = []
    for column in columns:
        if column.name != path[0]:
            result.append(column)
        elif len(path) == 1:
            result.extend(edit(column))
        else:
            result.append(replace(column, children=edited(column.children, path[1:], edit)))
    return tuple(result)


@dataclass(frozen=True)
class Clauses:
    """A merge's clauses in their order. A test that is None stands for an absent clause."""

    delete: Test | None = None
    update: Test | None = None
    insert: bool = False
    delete_by_source: Test | None = None
    update_by_source: Row | None = None


@dataclass(frozen=True)
class Merged:
    model: Model
    inserted: list[Row]
    updated: list[Row]
    deleted: int


def merged(model: Model, source: Sequence[Row], clauses: Clauses) -> Merged:
    keyed = list(zip(model.keys_of(source), source, strict=True))
    by_key = {key: row for key, row in keyed if None not in key}
    keys = model.keys_of(model.rows)
    kept, updated = [], []
    for key, row in zip(keys, model.rows, strict=True):
        if key in by_key:
            delete = clauses.delete
            values = by_key[key] if clauses.update and clauses.update(row) else None
        else:
            delete, values = clauses.delete_by_source, clauses.update_by_source
        if delete and delete(row):
            continue
        if values is None:
            kept.append(row)
        else:
            updated.append(assigned(model.columns, row, values))
    matched = by_key.keys() & keys
    inserted = model.new_rows(row for key, row in keyed if clauses.insert and key not in matched)
    deleted = len(model.rows) - len(kept) - len(updated)
    return Merged(model.holding(kept + updated + inserted), inserted, updated, deleted)
