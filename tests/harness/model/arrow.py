"""Converts between the model's values and Arrow. The model keeps dates and times as integers."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import lance
import pyarrow as pa

from harness.model.columns import LISTS, STRUCTS, Column, Kind
from harness.model.rows import Row
from harness.model.values import filler

_METADATA = {
    Kind.BLOB: {"lance-encoding:blob": "true"},
    Kind.PACKED: {"lance-encoding:packed": "true"},
    Kind.POINT: {"ARROW:extension:name": "geoarrow.point", "ARROW:extension:metadata": "{}"},
}


def to_field(column: Column) -> pa.Field:
    if column.kind is Kind.BLOB_V2:
        return lance.blob_field(column.name, nullable=column.nullable)
    kind = _type(column, [to_field(child) for child in column.children])
    return pa.field(column.name, kind, column.nullable, _METADATA.get(column.kind))


def to_table(columns: Sequence[Column], rows: Sequence[Row]) -> pa.Table:
    arrays = [_array(column, [row[column.name] for row in rows]) for column in columns]
    return pa.table(arrays, pa.schema(map(to_field, columns)))


def values_of(column: Column, table: pa.Table) -> list[Any]:
    values: list[Any] = table[column.name].cast(_readable(column.plain())).to_pylist()
    return values


def _type(column: Column, children: Sequence[pa.Field]) -> pa.DataType:
    match column.kind:
        case Kind.JSON:
            return pa.json_()
        case Kind.LIST:
            return pa.list_(children[0])
        case Kind.LARGE_LIST:
            return pa.large_list(children[0])
        case Kind.MAP:
            return pa.map_(pa.string(), children[0])
    return pa.struct(children) if children else column.type


def _readable(column: Column) -> pa.DataType:
    if column.children:
        return _type(column, [pa.field(child.name, _readable(child)) for child in column.children])
    if pa.types.is_temporal(column.type):
        return pa.int32() if column.type.bit_width == 32 else pa.int64()
    return column.type


def _array(column: Column, values: list[Any]) -> pa.Array:
    kind = to_field(column).type
    if column.kind is Kind.BLOB_V2:
        return lance.blob_array(values)
    if column.kind is Kind.DICTIONARY:
        return pa.array(values, kind.value_type).dictionary_encode().cast(kind)
    if not column.children:
        return pa.array(values, kind)
    mask = pa.array([value is None for value in values], pa.bool_())
    if column.kind in STRUCTS:
        children = []
        for child in column.children:
            hidden = None if column.kind is Kind.STRUCT and child.nullable else filler(child)
            parts = [hidden if value is None else value[child.name] for value in values]
            children.append(_array(child, parts))
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=mask)
    offsets = [0, *accumulate(len(value or ()) for value in values)]
    items = [item for value in values for item in value or ()]
    if column.kind in LISTS:
        lists = pa.ListArray if column.kind is Kind.LIST else pa.LargeListArray
        return lists.from_arrays(offsets, _array(column.children[0], items), kind, mask=mask)
    keys = pa.array([key for key, _ in items], pa.string())
    mapped = _array(column.children[0], [value for _, value in items])
    return pa.MapArray.from_arrays(offsets, keys, mapped, kind, mask=mask)
