"""Reads the whole table, and then through each index, and compares it with the model."""

from collections.abc import Iterable
from random import Random

import lance
import pyarrow as pa

from harness.java import Table
from harness.model.arrow import to_field
from harness.model.columns import Kind
from harness.model.compare import Mismatch, compare_keys, compare_rows
from harness.model.filters import new_filter
from harness.model.indices import Index, indices_of
from harness.model.rows import Model


def check_with_pylance(
    dataset: lance.LanceDataset, model: Model, random: Random
) -> dict[str, Index]:
    """Returns the indices that it queried."""
    dataset.validate()
    _check_schema(dataset.schema, model)
    table = dataset.to_table(blob_handling="all_binary")
    compare_rows("pylance's scan", table, model.columns, model.rows)
    indices = indices_of(dataset, model)
    for index in indices.values():
        index.check(dataset, model, random)
    return indices


def check_with_ours(table: Table, model: Model, indices: Iterable[Index], random: Random) -> None:
    compare_rows("our scan", table.scan(), model.columns, model.rows)
    # The library is built without Lance's geometry functions.
    usable = [f for i in indices if i.kind != "RTREE" for f in i.filters(model, random)]
    condition = random.choice(usable) if usable else new_filter(random, model)
    found = table.scan({"columns": model.keys}, {"filter": condition.sql})
    compare_keys(f"our scan of {condition.sql}", found, model, condition)


def _check_schema(schema: pa.Schema, model: Model) -> None:
    if schema.names != [column.name for column in model.columns]:
        raise Mismatch(f"the columns are {schema.names}")
    for found, column in zip(schema, model.columns, strict=True):
        # Lance may store either kind of blob as the other.
        if not column.has(Kind.BLOB, Kind.BLOB_V2) and not found.equals(to_field(column)):
            raise Mismatch(f"the column is {found}, not {column}")
