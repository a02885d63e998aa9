"""The steps that call the library. One that does not apply to the table returns None."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.java import Call
from harness.model import refusals, sources
from harness.model.columns import Kind
from harness.model.compare import Mismatch
from harness.model.filters import literal, new_filter
from harness.model.indices import indices_of
from harness.model.refusals import Refusal
from harness.model.rows import Clauses, Model, Row, merged
from harness.model.sources import Shape
from harness.model.values import scalar
from harness.model.world import World

_MODES = ("AUTO", "REWRITE_ROWS", "REWRITE_COLUMNS")


@dataclass(frozen=True)
class Prediction:
    after: Model
    refusals: Sequence[Refusal] = ()
    """The reasons for which the library may refuse the call instead."""
    counts: dict[str, int] = field(default_factory=dict)
    indices: Sequence[str] | None = None
    """Their names afterwards, if they may be others than before."""

    def check(self, result: Any) -> None:
        """For a call that was not refused."""
        for refusal in self.refusals:
            if refusal.required:
                raise Mismatch(f"not refused: {refusal.reason}")
        found = {name: result[name] for name in self.counts}
        if found != self.counts:
            raise Mismatch(f"the result says {found}, not {self.counts}")


@dataclass(frozen=True)
class Step:
    text: str
    run: Callable[[Callable[[], object] | None], Any]
    """Takes what to do just before a write commits."""
    predict: Callable[[Model], Prediction] = Prediction
    """Takes the model of the version that the call ended up on top of."""


def insert(world: World) -> Step:
    return _insert(world, _any_shape(world), overwrite=False)


def overwrite(world: World) -> Step:
    return _insert(world, _any_shape(world), overwrite=True)


def upsert(world: World) -> Step:
    return _upsert(world, sources.whole(world))


def partial_update(world: World) -> Step:
    shape = sources.partial(world)
    if world.chance(0.3):
        return _upsert(world, shape)
    if world.chance(0.7):
        return _merge(world, shape, ["whenMatchedUpdateAll"], Clauses(update=_always))
    condition = new_filter(world.random, world.model)
    calls = [{"whenMatchedUpdateAll": condition.on_target}]
    return _merge(world, shape, calls, Clauses(update=condition))


def delete(world: World) -> Step:
    if world.chance(0.5):
        keys = Shape([column for column in world.model.columns if column.key])
        return _merge(world, keys, ["whenMatchedDelete"], Clauses(delete=_always))
    condition = new_filter(world.random, world.model)
    calls: list[Call] = [{"whenMatchedDelete": condition.on_target}, "whenMatchedUpdateAll"]
    return _merge(world, sources.whole(world), calls, Clauses(delete=condition, update=_always))


def sync(world: World) -> Step:
    """An upsert that deletes or marks the rows that its source lacks."""
    calls: list[Call] = ["whenMatchedUpdateAll", "whenNotMatchedInsertAll"]
    clauses = Clauses(update=_always, insert=True)
    scalars = [column for column in world.model.values if column.kind is Kind.SCALAR]
    if world.chance(0.3):
        calls.append("whenNotMatchedBySourceDelete")
        return _merge(
            world, sources.whole(world), calls, replace(clauses, delete_by_source=_always)
        )
    condition = new_filter(world.random, world.model)
    calls.append({"whenNotMatchedBySourceDelete": condition.on_target})
    clauses = replace(clauses, delete_by_source=condition)
    if scalars and world.chance(0.5):
        column = world.random.choice(scalars)
        value = scalar(column.type, world.random.randrange(column.spread))
        calls.append({"whenNotMatchedBySourceUpdate": {column.name: literal(column.type, value)}})
        clauses = replace(clauses, update_by_source={column.name: value})
    return _merge(world, sources.whole(world), calls, clauses)


def evolve_schema(world: World) -> Step:
    shape = sources.evolving(world, _any_shape(world))
    return _insert(world, shape, overwrite=False) if world.chance(0.3) else _upsert(world, shape)


def widen_types(world: World) -> Step | None:
    shape = sources.widening(world, _any_shape(world))
    if shape is None:
        return None
    step = _insert(world, shape, overwrite=False) if world.chance(0.3) else _upsert(world, shape)
    pairs = zip(world.model.columns, shape.evolved, strict=True)
    [name] = [old.name for old, new in pairs if old != new]

    def predict(model: Model) -> Prediction:
        prediction = step.predict(model)
        if world.has_deferred_remaps and any(path[0] == name for path in world.indexed):
            return replace(prediction, refusals=[*prediction.refusals, refusals.WIDENED_INDEX])
        return prediction

    return replace(step, predict=predict)


def restore(world: World) -> Step | None:
    choices = world.known_versions()[:-1]
    if not choices:
        return None
    version = world.random.choice(choices)
    after = world.history[version]
    indices = list(indices_of(world.dataset().checkout_version(version), after))
    counts = {"version": world.dataset().version + 1}
    return Step(
        f"version {version}",
        lambda _: {"version": world.table.call({"restore": version})},
        lambda _: Prediction(after, counts=counts, indices=indices),
    )


def compact(world: World) -> Step:
    def predict(model: Model) -> Prediction:
        refused = refusals.of_rewriting(model, world.file_version)
        kinds = [index.kind for index in world.indices.values()]
        if world.has_deferred_remaps and any(kind == "FM" or "HNSW" in kind for kind in kinds):
            refused.append(refusals.FRAGILE_INDEX)
        return Prediction(model, refused)

    return Step("", lambda _: world.table.call("compact"), predict)


def optimize_indices(world: World) -> Step:
    def predict(model: Model) -> Prediction:
        is_crowded = any(index.column.is_crowded for index in world.indices.values())
        return Prediction(model, [refusals.FULL_DICTIONARY] * is_crowded)

    return Step("", lambda _: world.table.call("optimizeIndices"), predict)


def cleanup(world: World) -> Step:
    return Step("of age zero", lambda _: world.table.call({"cleanup": "PT0S"}))


Weights = dict[Callable[[World], Step | None], float]

STEPS: Weights = {
    insert: 2,
    overwrite: 0.6,
    upsert: 5,
    partial_update: 5,
    delete: 2,
    sync: 2,
    evolve_schema: 2,
    compact: 4,
    optimize_indices: 2.5,
    cleanup: 1,
}

LATER_STEPS: Weights = STEPS | {widen_types: 60, restore: 25}
"""For a seed's second round. A change to `STEPS` would give the pinned seeds other steps."""


def _always(_: Row) -> bool:
    return True


def _any_shape(world: World) -> Shape:
    return sources.partial(world) if world.chance(0.2) else sources.whole(world)


def _options(world: World, shape: Shape) -> list[Call]:
    chosen = world.some(
        maxRowsPerFile=(world.batch_rows // 2, 2 * world.batch_rows),
        memoryLimit=(1 << 20,),
        parallelism=(1, 3),
    )
    if shape.evolved:
        chosen[shape.option] = True
    return [{name: value} for name, value in chosen.items()]


def _insert(world: World, shape: Shape, *, overwrite: bool) -> Step:
    feed = sources.feed(world, shape, world.new_keys)
    calls = _options(world, shape) + ["overwrite"] * overwrite

    def predict(model: Model) -> Prediction:
        model = shape.applied_to(model)
        added = model.new_rows(feed.rows)
        after = model.holding(added if overwrite else [*model.rows, *added])
        refused = [*shape.refusals, *refusals.of_writing(after, added, world.file_version)]
        if shape.option == "widenTypes" and feed.source.kind == "ONE_SHOT":
            refused.append(refusals.WIDENED_ONCE)
        return Prediction(after, refused, {"numInsertedRows": len(added)})

    text = f"{calls} from {feed.text}"
    return Step(text, lambda rival: world.table.insert(feed.source, calls, rival), predict)


def _upsert(world: World, shape: Shape) -> Step:
    calls = ["whenMatchedUpdateAll", "whenNotMatchedInsertAll"]
    return _merge(world, shape, calls, Clauses(update=_always, insert=True))


def _merge(world: World, shape: Shape, clause_calls: Sequence[Call], clauses: Clauses) -> Step:
    feed = sources.feed(world, shape, world.mixed_keys)
    mode = world.random.choice(_MODES)
    calls = [*clause_calls, {"writeMode": mode}, *_options(world, shape)]
    keys = world.model.keys

    def predict(model: Model) -> Prediction:
        outcome = merged(shape.applied_to(model), feed.rows, clauses)
        after, written = outcome.model, outcome.inserted + outcome.updated
        refused = [*shape.refusals, *refusals.of_writing(after, written, world.file_version)]
        if outcome.deleted and mode != "REWRITE_ROWS":
            # A rewritten column also holds the rows that the same merge deletes.
            refused += refusals.of_rewriting(shape.applied_to(model), world.file_version)
        if clauses.update:
            assigned = [column.name for column in shape.columns if not column.key]
            refused += refusals.of_updating(after, assigned, mode)
        if clauses.update_by_source:
            # These rows keep the blobs that the other clause sets, however they are written.
            refused += refusals.of_updating(after, [], mode)
        counts = {
            "numInsertedRows": len(outcome.inserted),
            "numUpdatedRows": len(outcome.updated),
            "numDeletedRows": outcome.deleted,
        }
        return Prediction(after, refused, counts)

    text = f"{calls} from {feed.text}"
    return Step(text, lambda rival: world.table.merge(feed.source, calls, keys, rival), predict)
