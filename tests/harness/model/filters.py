"""Random conditions, each as SQL and as a test of the model's rows."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random
from typing import Any

import pyarrow as pa

from harness.model.columns import Column, Kind, Path, paths, quoted, value_at
from harness.model.rows import Model, Row
from harness.model.values import scalar

_UNITS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
_OPERATORS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Filter:
    path: Path
    template: str
    """SQL in which {} stands for the column."""
    holds: Callable[[Any], bool]
    of_null: bool = False

    def __call__(self, row: Row) -> bool:
        value = value_at(row, self.path)
        return self.of_null if value is None else self.holds(value)

    @property
    def sql(self) -> str:
        """For a scan, and for pylance."""
        return self.template.format(quoted(self.path))

    @property
    def on_target(self) -> str:
        """For a merge's clause."""
        return self.template.format("target." + quoted(self.path, '"'))


def literal(kind: pa.DataType, value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}'"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if pa.types.is_timestamp(kind):
        zone = f'Some("{kind.tz}")' if kind.tz else "None"
        return f"arrow_cast({value}, 'Timestamp({_UNITS[kind.unit]}, {zone})')"
    if pa.types.is_date(kind):
        return f"DATE '{date(1970, 1, 1) + timedelta(value)}'"
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision}, {kind.scale}) '{value}'"
    return str(value)


def samples(random: Random, model: Model, path: Path, column: Column, count: int) -> list[Any]:
    """Values that the column holds, if it holds any."""
    rows = random.choices(model.rows, k=count) if model.rows else []
    found = [value for row in rows if (value := value_at(row, path)) is not None]
    return found or [scalar(column.value_type, 1)]


def is_null(path: Path) -> Filter:
    return Filter(path, "{} IS NULL", lambda _: False, of_null=True)


def comparison(path: Path, column: Column, sign: str, value: Any) -> Filter:
    template = f"{{}} {sign} {literal(column.value_type, value)}"
    return Filter(path, template, lambda found: _OPERATORS[sign](found, value))


def among(path: Path, column: Column, values: Sequence[Any]) -> Filter:
    listed = ", ".join(literal(column.value_type, value) for value in dict.fromkeys(values))
    return Filter(path, f"{{}} IN ({listed})", set(values).__contains__)


def new_filter(random: Random, model: Model) -> Filter:
    comparable = (Kind.SCALAR, Kind.DICTIONARY)
    path, column = random.choice([p for p in paths(model.columns) if p[1].kind in comparable])
    values = samples(random, model, path, column, 4)
    form = random.choice(("IN", "IN", "NULL", *_OPERATORS))
    if form == "NULL":
        return is_null(path)
    return (
        among(path, column, values) if form == "IN" else comparison(path, column, form, values[0])
    )
