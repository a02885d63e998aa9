"""Applies `changes(a, b)` to the model of version a, which must give the model of version b."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import pyarrow as pa

from harness.model.arrow import values_of
from harness.model.columns import STRUCTS, Column, Kind, Path, paths
from harness.model.compare import Mismatch, compare
from harness.model.rows import Model, Row

_REMOVING = ("delete", "update_preimage")
_ADDING = ("update_postimage", "insert")


def check_changes(found: pa.Table, history: Mapping[int, Model], after: int, up_to: int) -> None:
    """Both versions must be in `history`."""
    what = f"changes({after}, {up_to})"
    models = [history[version] for version in sorted(history) if after <= version <= up_to]
    first, last = models[0], models[-1]
    found.validate(full=True)
    names = [column.name for column in last.columns]
    if found.column_names != [*names, "_commit_version", "_change_type"]:
        raise Mismatch(f"{what} has the columns {found.column_names}")
    if len(found) and all(model is first for model in models):
        raise Mismatch(f"{what} has {len(found)} rows, although no step changed one")

    columns = [column for column in last.columns if _can_follow(column, models)]
    cells = [values_of(_widest(column), found) for column in columns]
    images = [repr([values[row] for values in cells]) for row in range(len(found))]
    versions, kinds = found["_commit_version"].to_pylist(), found["_change_type"].to_pylist()
    if versions != sorted(versions) or not all(after < version <= up_to for version in versions):
        raise Mismatch(f"{what} has the versions {[version for version, _ in groupby(versions)]}")
    counts = Counter(zip(versions, kinds, strict=True))
    if any(counts[v, "update_preimage"] != counts[v, "update_postimage"] for v in set(versions)):
        raise Mismatch(f"{what} has unpaired updates: {counts}")

    rows = Counter(_image(row, first.columns, columns) for row in first.rows)
    for version, kind, image in zip(versions, kinds, images, strict=True):
        if kind not in (_REMOVING + _ADDING if rows[image] else _ADDING):
            raise Mismatch(f"{what}: {kind} in version {version} of an absent row {image[:300]}")
        rows[image] += 1 if kind in _ADDING else -1
    expected = (_image(row, last.columns, columns) for row in last.rows)
    compare(f"version {after} with {what}", rows.elements(), expected)


def _widest(column: Column) -> Column:
    """After a restore, the changes may hold numbers that the last version's type cannot."""
    kind = column.type
    if column.kind is Kind.SCALAR and pa.types.is_integer(kind) and kind != pa.uint64():
        kind = pa.int64()
    return replace(column, type=kind, children=tuple(map(_widest, column.children)))


def _image(row: Row, own: Sequence[Column], wanted: Sequence[Column]) -> str:
    return repr(list(_in_columns(row, own, wanted).values()))


def _in_columns(row: Row, own: Sequence[Column], wanted: Sequence[Column]) -> Row:
    """A row or a struct under later names, with NULL for what it did not have yet."""
    by_identity = {column.identity: column for column in own}
    result: dict[str, Any] = {}
    for column in wanted:
        earlier = by_identity.get(column.identity)
        value = row[earlier.name] if earlier else None
        if earlier and value is not None and column.kind in STRUCTS:
            value = _in_columns(value, earlier.children, column.children)
        result[column.name] = value
    return result


def _can_follow(column: Column, models: Sequence[Model]) -> bool:
    """Not if a restore brought a part of it back, or a dropped one had its name."""
    places: list[dict[object, Path]] = [
        {part.identity: path for path, part in paths(model.columns)} for model in models
    ]
    dropped = {path for own in places for key, path in own.items() if key not in places[-1]}
    for path, part in paths([column]):
        if path in dropped:
            return False
        for earlier, later in pairwise(places):
            had, has = part.identity in earlier, part.identity in later
            if had and not has:
                return False
            if has and not had and later[part.identity] in earlier.values():
                return False
    return True
