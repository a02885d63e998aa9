"""The state of one seed: its table, the table's model, and the source of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import lance

from harness.java import Table
from harness.model.columns import Column
from harness.model.indices import Index
from harness.model.rows import Model, Row
from harness.model.values import draw, scalar


@dataclass
class World:
    random: Random
    table: Table
    folder: Path
    file_version: str
    batch_rows: int
    """The most rows in a batch of a source."""
    model: Model
    history: dict[int, Model] = field(default_factory=dict)
    """The model of each version that a step ended on."""
    indices: dict[str, Index] = field(default_factory=dict)
    keys_used: int = 0

    @property
    def indexed(self) -> set[tuple[str, ...]]:
        return {index.path for index in self.indices.values()}

    @property
    def has_deferred_remaps(self) -> bool:
        return any(index["name"] == "__lance_frag_reuse" for index in self.dataset().list_indices())

    def dataset(self) -> lance.LanceDataset:
        return lance.dataset(self.table.uri)

    def known_versions(self) -> list[int]:
        """Those that have a model, and that no cleanup has removed, in ascending order."""
        kept = [entry["version"] for entry in self.dataset().versions()]
        return [version for version in kept if version in self.history]

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def some(self, **options: Sequence[Any]) -> dict[str, Any]:
        """A third of the options, each with one of its values."""
        return {name: self.random.choice(of) for name, of in options.items() if self.chance(1 / 3)}

    def size(self) -> int:
        return self.random.choice((1, 3, self.batch_rows // 2, self.batch_rows, self.batch_rows))

    def new_keys(self, count: int) -> list[int]:
        """Numbers for keys that the table has never held."""
        self.keys_used += count
        numbers = list(range(self.keys_used - count, self.keys_used))
        return self.random.sample(numbers, count) if self.chance(0.3) else numbers

    def mixed_keys(self, count: int) -> list[int]:
        """Numbers for keys that are present, deleted or new."""
        old = min(self.keys_used, self.random.choice((count, (count + 1) // 2)))
        return self.random.sample(range(self.keys_used), old) + self.new_keys(count - old)

    def rows(
        self, columns: Sequence[Column], numbers: Sequence[int], *, null_keys: bool = True
    ) -> list[Row]:
        """A batch with the keys of these numbers. The two parts of a key both repeat."""
        offset = self.random.randrange(1000)
        keys = [column for column in self.model.columns if column.key]
        rows = []
        for number in numbers:
            row = {c.name: draw(c, self.random, offset) for c in columns if not c.key}
            for key, part in zip(keys, divmod(number, 4) if keys[1:] else [number], strict=True):
                null = null_keys and key.nullable and self.chance(key.nulls)
                row[key.name] = None if null else scalar(key.value_type, part)
            rows.append(row)
        return rows
