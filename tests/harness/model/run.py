"""Runs one seed, and decides whose fault a failure is."""

import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TypeVar

from harness.java import Java, JavaError
from harness.model import our_steps, pylance_steps
from harness.model.changes import check_changes
from harness.model.checks import check_with_ours, check_with_pylance
from harness.model.columns import Kind
from harness.model.compare import Mismatch
from harness.model.faults import known_fault
from harness.model.rows import Model
from harness.model.schemas import FILE_VERSIONS, new_schema
from harness.model.world import World

_FIRST_ROUND = 8
_SECOND_ROUND = 3

# More than a batch of Lance's scans, and several pages of a BTREE.
_LARGE_TABLE = 10_000
# Enough rows to fill an 8-bit dictionary in each batch.
_FULL_BATCH = 300
_SPEED_UPS = ("denseJoin", "directReads", "index", "prefilter", "summaries", "writeWhileMatching")

_Make = TypeVar("_Make")

Tally = Counter[tuple[str, str]]
"""Counts by heading and item."""


class _Abandoned(Exception):
    """pylance has failed, and left no version to go back to."""


@dataclass
class Outcome:
    seed: int
    log: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Counter)
    failure: str | None = None

    def __str__(self) -> str:
        lines = [f"seed {self.seed}: {'FAILED' if self.failure else 'passed'}", *self.log]
        return "\n  ".join(lines + (self.failure or "").splitlines())


class Run:
    """The table and the sources are written into `folder`."""

    def __init__(self, java: Java, seed: int, folder: Path) -> None:
        random = Random(seed)
        version = random.choice(FILE_VERSIONS)
        if random.random() < 0.01:
            self.first_rows, batch_rows = _LARGE_TABLE, random.choice((2, 1000))
            columns = new_schema(random, version, 1, (Kind.SCALAR, Kind.DICTIONARY))
        else:
            columns = new_schema(random, version, 4)
            batch_rows = random.choice((6, 6, 20, 20, 80))
            self.first_rows = random.randint(batch_rows, 4 * batch_rows)
            if any(column.is_crowded for column in columns) and random.random() < 0.4:
                batch_rows = _FULL_BATCH
        table = java.table(folder / "table.lance", sync=False)
        self.world = World(random, table, folder, version, batch_rows, Model(columns))
        self.outcome = Outcome(seed)
        self.untouched = True
        # A version of pylance's that was undone may be unreadable. None lies after this one.
        self.sound_since = 0
        # Checks have their own generator, so that a change to them leaves a seed's steps alone.
        self.queries = Random(seed)

    def run(self) -> Outcome:
        try:
            self._play()
        except _Abandoned:
            self.outcome.tally["seeds", "passed, but ended early by a fault of pylance"] += 1
        except BaseException as error:
            self.outcome.failure = _describe(error)
            self.outcome.tally["seeds", "failed"] += 1
        else:
            self.outcome.tally["seeds", "passed"] += 1
        if self.world.table.java.process.poll() is None:
            self.world.table.request("close")
        return self.outcome

    def _play(self) -> None:
        world, random = self.world, self.world.random
        self._force_speed_ups()
        self._theirs(lambda world: pylance_steps.create(world, self.first_rows), "create")
        for _ in range(2 if self.first_rows == _LARGE_TABLE else random.choice((0, 1, 1, 2))):
            self._theirs(pylance_steps.create_index)
        if world.chance(0.25):
            self._theirs(pylance_steps.configure)
        self._round(_FIRST_ROUND, our_steps.STEPS)
        self._round(_SECOND_ROUND, our_steps.LATER_STEPS)

    def _round(self, steps: int, ours: our_steps.Weights) -> None:
        world, taken = self.world, 0
        while taken < steps:
            before = max(world.history)
            # The last step is ours, to meet whatever pylance has left.
            if taken == steps - 1 or world.chance(0.55):
                applies = self._ours(self._choose(ours))
            else:
                applies = self._theirs(self._choose(pylance_steps.STEPS))
            if applies:
                check_with_ours(world.table, world.model, world.indices.values(), self.queries)
                self._check_changes(before, max(world.history))
                taken += 1
        versions = self._sound_versions()
        self._check_changes(versions[0], versions[-1])
        self._check_changes(*sorted(self.queries.choices(versions, k=2)))

    def _sound_versions(self) -> list[int]:
        return [version for version in self.world.known_versions() if version >= self.sound_since]

    def _check_changes(self, after: int, up_to: int) -> None:
        if after in self._sound_versions():
            changes = self.world.table.changes(after, up_to)
            check_changes(changes, self.world.history, after, up_to)
            self.outcome.tally["changes", "ranges applied"] += 1
            self.outcome.tally["changes", "rows in them"] += len(changes)

    def _force_speed_ups(self) -> None:
        """Tables this small would never be worth them."""
        forced = {name: self.world.random.choice(("true", None)) for name in _SPEED_UPS}
        self.outcome.log.append(f"forced speed-ups: {[name for name in forced if forced[name]]}")
        properties = {f"lancemerge.tuning.{name}": value for name, value in forced.items()}
        self.world.table.java.request("setProperties", properties=properties)

    def _choose(self, weights: Mapping[_Make, float]) -> _Make:
        return self.world.random.choices(list(weights), list(weights.values()))[0]

    def _ours(self, make: Callable[[World], our_steps.Step | None]) -> bool:
        """Returns whether the step applies to the table."""
        world, log, tally = self.world, self.outcome.log, self.outcome.tally
        step = make(world)
        if step is None:
            return False
        log.append(f"ours: {make.__name__} {step.text}")
        tally["our steps", make.__name__] += 1
        try:
            result = step.run(self._rival if world.chance(0.15) else None)
        except JavaError as error:
            reasons = [r.reason for r in step.predict(world.model).refusals if r.explains(error)]
            if not reasons:
                raise
            log.append(f"  refused: {str(error).splitlines()[0]}")
            tally["our refusals", reasons[0]] += 1
            prediction = our_steps.Prediction(world.model)
        else:
            prediction = step.predict(world.model)
            prediction.check(result)
        self.untouched = False
        expected = list(world.indices if prediction.indices is None else prediction.indices)
        self._adopt(prediction.after)
        if list(world.indices) != expected:
            raise Mismatch(f"the indices are {list(world.indices)}, not {expected}")
        tally.update(("indices queried after our steps", i.kind) for i in world.indices.values())
        return True

    def _rival(self) -> None:
        self.outcome.log.append("  just before its commit:")
        self.outcome.tally["our steps", "(overtaken by pylance)"] += 1
        self._theirs(self.world.random.choice(pylance_steps.RIVALS))

    def _theirs(self, make: Callable[[World], pylance_steps.Step | None], name: str = "") -> bool:
        """Returns whether the step applies to the table."""
        step, name = make(self.world), name or make.__name__
        if step is None:
            return False
        self.outcome.log.append(f"pylance: {name} {step.text}")
        self.outcome.tally["pylance's steps", name] += 1
        try:
            step.run()
            self._adopt(step.after)
        except BaseException as error:
            failure = _describe(error)
            fault = known_fault(f"{name} {step.text}", failure, self.world)
            if fault is None and self.untouched:
                fault = "failed in another way, before any step of ours"
            if fault is None:
                raise
            self.outcome.log.append(f"  undone: {failure}")
            self.outcome.tally["pylance's steps that were undone, since it", fault] += 1
            self._undo()
        return True

    def _undo(self) -> None:
        history = self.world.history
        if not history:
            raise _Abandoned
        if self.world.dataset().version != max(history):
            step = pylance_steps.restoring(self.world, max(history))
            step.run()
            self._adopt(step.after)
            self.sound_since = max(history)

    def _adopt(self, model: Model) -> None:
        dataset = self.world.dataset()
        self.world.indices = check_with_pylance(dataset, model, self.queries)
        self.world.model = self.world.history[dataset.version] = model


def _describe(error: BaseException) -> str:
    """A panic in pylance is a BaseException. So is Ctrl-C, which must get through."""
    if isinstance(error, KeyboardInterrupt | SystemExit):
        raise error
    if isinstance(error, JavaError | Mismatch):
        return "\n".join(line for line in str(error).splitlines() if not line.startswith("\t"))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "harness" in f.filename]
    where = " > ".join(frame.name for frame in frames[-3:])
    return f"in {where}: {type(error).__name__}: {' '.join(str(error).split())}"
