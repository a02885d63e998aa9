"""The steps of the other writer. One that does not apply to the table returns None."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import lance
import pyarrow as pa

from harness.model.arrow import to_field, to_table
from harness.model.columns import Kind, paths, quoted, value_at
from harness.model.filters import is_null, literal, new_filter
from harness.model.indices import possible_indices
from harness.model.rows import Clauses, Model, edited, merged
from harness.model.schemas import new_column, new_name
from harness.model.values import scalar
from harness.model.world import World

_WIDER = {pa.int8(): pa.int32(), pa.int32(): pa.int64(), pa.string(): pa.large_string()}


@dataclass(frozen=True)
class Step:
    text: str
    run: Callable[[], object]
    after: Model


def create(world: World, count: int) -> Step:
    rows = world.rows(world.model.columns, world.new_keys(count))
    size = count // world.random.randint(1, 4) + 1
    options: dict[str, Any] = {
        "data_storage_version": world.file_version,
        "enable_stable_row_ids": world.chance(0.4),
        "enable_v2_manifest_paths": world.chance(0.9),
        "max_rows_per_file": size,
    }
    # One batch for each file, since Lance fails to write some slices of nested structs.
    parts = (rows[start : start + size] for start in range(0, count, size))
    table = pa.concat_tables(to_table(world.model.columns, part) for part in parts)
    return Step(
        f"{count} rows ({', '.join(map(str, world.model.columns))}), {options}",
        lambda: lance.write_dataset(table, world.table.uri, **options),
        world.model.holding(world.model.new_rows(rows)),
    )


def append(world: World) -> Step:
    model = world.model
    rows = world.rows(model.columns, world.new_keys(world.size()))
    table = to_table(model.columns, rows)
    after = model.holding([*model.rows, *model.new_rows(rows)])
    return Step(f"{len(rows)} rows", lambda: world.dataset().insert(table), after)


def delete(world: World) -> Step:
    condition = new_filter(world.random, world.model)
    after = world.model.holding(row for row in world.model.rows if not condition(row))
    return Step(condition.sql, lambda: world.dataset().delete(condition.sql), after)


def update(world: World) -> Step | None:
    scalars = [column for column in world.model.values if column.kind is Kind.SCALAR]
    if not scalars:
        return None
    column, condition = world.random.choice(scalars), new_filter(world.random, world.model)
    value = scalar(column.type, world.random.randrange(column.spread))
    values = {column.name: literal(column.type, value)}
    rows = (row | {column.name: value} if condition(row) else row for row in world.model.rows)
    return Step(
        f"{values} where {condition.sql}",
        lambda: world.dataset().update(values, condition.sql),
        world.model.holding(rows),
    )


def merge(world: World) -> Step | None:
    """An upsert of whole rows, or an update of one column."""
    model, whole = world.model, world.chance(0.6)
    if any('"' in name for name in model.keys):
        # Lance would not find the key.
        return None
    chosen = world.random.choice(model.values)
    columns = [column for column in model.columns if whole or column.key or column == chosen]
    rows = world.rows(columns, world.mixed_keys(world.size()), null_keys=False)

    def run() -> None:
        builder = world.dataset().merge_insert(model.keys).when_matched_update_all()
        if whole:
            builder = builder.when_not_matched_insert_all()
        builder.execute(to_table(columns, rows))

    after = merged(model, rows, Clauses(update=lambda _: True, insert=whole)).model
    return Step(f"{len(rows)} rows of {'all columns' if whole else chosen}", run, after)


def add_column(world: World) -> Step:
    """A column of NULL, which has no file, or a copy of a column, which has files of its own."""
    model, name = world.model, new_name(world.random, world.model.columns)
    original = world.random.choice(model.columns)
    if original.kind is Kind.SCALAR and world.chance(0.6):
        copy = replace(original, name=name, key=False, identity=object())
        rows = [row | {name: row[original.name]} for row in model.rows]
        values = {name: quoted((original.name,))}
        after = Model((*model.columns, copy), rows)
        return Step(str(values), lambda: world.dataset().add_columns(values), after)
    column = replace(new_column(world.random, name, world.file_version), nullable=True)
    after = model.reshaped([*model.columns, column])
    return Step(str(column), lambda: world.dataset().add_columns(to_field(column)), after)


def drop_column(world: World) -> Step | None:
    model = world.model
    choices = [(column.name,) for column in model.values if len(model.values) > 1] + [
        (*path, child.name)
        for path, column in paths(model.columns)
        if column.kind is Kind.STRUCT and len(column.children) > 1
        for child in column.children
    ]
    if not choices:
        return None
    path = world.random.choice(choices)
    after = model.reshaped(edited(model.columns, path, lambda _: ()))
    return Step(quoted(path), lambda: world.dataset().drop_columns([quoted(path)]), after)


def rename_column(world: World) -> Step:
    model = world.model
    old, new = world.random.choice(model.columns).name, new_name(world.random, model.columns)
    columns = edited(model.columns, (old,), lambda column: [replace(column, name=new)])
    rows = [{new if name == old else name: row[name] for name in row} for row in model.rows]
    return _alter(world, {"path": quoted((old,)), "name": new}, Model(columns, rows))


def cast_column(world: World) -> Step | None:
    model = world.model
    # Lance refuses to cast a column that has an index.
    free = [column for column in model.columns if (column.name,) not in world.indexed]
    choices = [column for column in free if column.kind is Kind.SCALAR and column.type in _WIDER]
    if not choices:
        return None
    old = world.random.choice(choices)
    new = replace(old, type=_WIDER[old.type])
    after = replace(model, columns=edited(model.columns, (old.name,), lambda _: [new]))
    return _alter(world, {"path": quoted((old.name,)), "data_type": new.type}, after)


def forbid_nulls(world: World) -> Step | None:
    """Deletes the rows with NULL in a column, which the files keep, and makes it NOT NULL."""
    model = world.model
    choices = [column for column in model.columns if column.nullable and 0 < column.nulls < 0.5]
    if not choices:
        return None
    path = (world.random.choice(choices).name,)
    condition = is_null(path)

    def run() -> None:
        world.dataset().delete(condition.sql)
        change: Any = {"path": quoted(path), "nullable": False}
        world.dataset().alter_columns(change)

    columns = edited(model.columns, path, lambda column: [replace(column, nullable=False)])
    return Step(quoted(path), run, Model(columns, [r for r in model.rows if not condition(r)]))


def create_index(world: World) -> Step | None:
    # A query would use only one of a column's indices.
    choices = [index for index in possible_indices(world.model) if index.path not in world.indexed]
    if world.dataset().has_stable_row_ids:
        # Lance would refuse.
        choices = [index for index in choices if index.kind != "JSON"]
    if not choices:
        return None
    index = world.random.choice(choices)
    if index.kind.endswith("SQ") and not any(value_at(r, index.path) for r in world.model.rows):
        # Lance would take its scale from no vectors, and never find those that come later.
        return None
    name = f"{index.kind} {world.dataset().version}"
    return Step(str(index), lambda: index.create(world.dataset(), name), world.model)


def optimize_indices(world: World) -> Step:
    options = world.some(num_indices_to_merge=(0, 0, 2))
    return Step(
        str(options), lambda: world.dataset().optimize.optimize_indices(**options), world.model
    )


def compact(world: World) -> Step:
    options = _compaction(world)
    if world.chance(0.4):
        options["defer_index_remap"] = True
    if world.dataset().has_stable_row_ids:
        # Lance would refuse.
        options["defer_index_remap"] = False
    return Step(
        str(options), lambda: world.dataset().optimize.compact_files(**options), world.model
    )


def configure(world: World) -> Step:
    options = _compaction(world) | world.some(index_remap_mode=("compact", "direct"))
    config = {f"lance.compaction.{name}": str(value).lower() for name, value in options.items()}
    return Step(str(config), lambda: world.dataset().update_config(dict(config)), world.model)


def cleanup(world: World) -> Step:
    return Step("", lambda: world.dataset().cleanup_old_versions(timedelta(0)), world.model)


def restore(world: World) -> Step | None:
    choices = world.known_versions()[:-1]
    return restoring(world, world.random.choice(choices)) if choices else None


def restoring(world: World, version: int) -> Step:
    return Step(
        f"version {version}",
        lambda: world.dataset().checkout_version(version).restore(),
        world.history[version],
    )


STEPS: dict[Callable[[World], Step | None], float] = {
    append: 2,
    delete: 2,
    update: 1.5,
    merge: 1.5,
    add_column: 1,
    drop_column: 1,
    rename_column: 0.7,
    cast_column: 0.7,
    forbid_nulls: 1.5,
    create_index: 2,
    optimize_indices: 1.5,
    compact: 4,
    configure: 0.5,
    cleanup: 0.5,
    restore: 1,
}


RIVALS = (append, delete, update, merge, create_index, optimize_indices, compact, compact, cleanup)
"""The steps that may commit in the middle of a call of ours. They keep the schema."""


def _alter(world: World, change: Any, after: Model) -> Step:
    return Step(str(change), lambda: world.dataset().alter_columns(change), after)


def _compaction(world: World) -> dict[str, Any]:
    return world.some(
        defer_index_remap=(True, True, False),
        compaction_mode=("reencode", "try_binary_copy", "try_binary_copy", "force_binary_copy"),
        target_rows_per_fragment=(world.batch_rows, 4 * world.batch_rows),
        materialize_deletions_threshold=(0.0, 0.5),
        batch_size=(world.batch_rows // 2,),
    )
