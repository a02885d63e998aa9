"""Random values for a column. Each is made from a number, and differs if the number does."""

from decimal import Decimal
from random import Random
from typing import Any

import pyarrow as pa

from harness.model.columns import BLOBS, DIMENSIONS, LISTS, STRUCTS, Column, Kind

COLOURS = ("red", "green", "blue", "black", "white")

# One batch must fit an 8-bit dictionary. Batches choose from different stretches of the values.
_VALUES_IN_A_BATCH = 120
# Lance keeps a blob of this size outside the data file.
_LARGE_BLOB = 70_000


def scalar(kind: pa.DataType, number: int) -> Any:
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return f"{COLOURS[number % len(COLOURS)]} item é{number:05}" if number != 7 else ""
    if pa.types.is_boolean(kind):
        return number % 2 == 0
    if pa.types.is_floating(kind):
        return (number - 3) / 4
    if pa.types.is_decimal(kind):
        return Decimal(number - 3).scaleb(-kind.scale)
    if pa.types.is_unsigned_integer(kind):
        return number % 2**kind.bit_width
    if pa.types.is_integer(kind):
        return number % 2 ** (kind.bit_width - 1) - 3
    if pa.types.is_temporal(kind):
        return number - 3
    return number.to_bytes(4, "big")


def filler(column: Column) -> Any:
    """A value that is not NULL, for the slot under a NULL struct."""
    if column.kind in STRUCTS:
        return {child.name: filler(child) for child in column.children}
    return [] if column.children else _leaf(column, 0)


def draw(column: Column, random: Random, offset: int) -> Any:
    """The values of one batch have the same `offset`."""
    if column.nullable and random.random() < column.nulls:
        return None
    if column.kind in STRUCTS:
        return {child.name: draw(child, random, offset) for child in column.children}
    if column.children:
        items = [draw(column.children[0], random, offset) for _ in range(random.randrange(4))]
        return items if column.kind in LISTS else list(zip(COLOURS, items, strict=False))
    if Kind.DICTIONARY not in (column.kind, column.origin):
        return _leaf(column, random.randrange(column.spread))
    value = _leaf(column, (offset + random.randrange(_VALUES_IN_A_BATCH)) % column.spread)
    column.drawn.add(value)
    return value


def _leaf(column: Column, number: int) -> Any:
    kind = column.origin or column.kind
    if kind is Kind.JSON:
        return f'{{"n":{number},"tags":["{COLOURS[number % len(COLOURS)]}",null]}}'
    if kind is Kind.VECTOR:
        return [float(number >> 2 * axis & 3) for axis in range(DIMENSIONS)]
    if kind in BLOBS:
        return bytes([number % 256]) * (_LARGE_BLOB if number == 50 else number % 9)
    return scalar(column.value_type, number)
