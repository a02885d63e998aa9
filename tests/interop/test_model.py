"""A quick share of the model test. `scripts/model-test` runs any range of seeds."""

from dataclasses import replace
from random import Random

import lance
import pyarrow as pa
import pytest
from harness.model.arrow import to_table
from harness.model.columns import DIMENSIONS, Column, Kind
from harness.model.compare import Mismatch
from harness.model.indices import possible_indices
from harness.model.rows import Model
from harness.model.seeds import outcomes
from harness.model.values import draw

ONCE_FAILED = (58, 163, 168, 183, 275, 710, 1007, 1689, 1942, 2438, 3525, 3708)

KEY = Column("id", Kind.SCALAR, pa.int64(), key=True)
TEXT = Column("text", Kind.SCALAR, pa.string(), spread=2)
AXES = tuple(Column(axis, Kind.SCALAR, pa.float64(), nullable=False) for axis in "xy")
COLUMNS = (
    TEXT,
    Column("labels", Kind.LIST, children=(replace(TEXT, name="item"),)),
    Column("document", Kind.JSON, pa.string()),
    Column("place", Kind.POINT, children=AXES),
    Column("vector", Kind.VECTOR, pa.list_(pa.float32(), DIMENSIONS), spread=4**DIMENSIONS),
)
INDICES = {index.kind: index for index in possible_indices(Model(COLUMNS))}


def test_the_table_follows_the_model():
    failed = [str(outcome) for outcome in outcomes([*range(40), *ONCE_FAILED]) if outcome.failure]

    assert not failed, "\n".join(failed)


@pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)
def test_the_check_of_an_index_uses_it_and_notices_lost_rows(uri, index):
    random = Random(0)
    rows = [{"id": n, index.column.name: draw(index.column, random, 0)} for n in range(60)]
    model = Model((KEY, index.column), rows)
    dataset = lance.write_dataset(to_table(model.columns, rows), uri)
    index.create(dataset, f"{index.kind} 1")

    index.check(dataset, model, random)
    for condition in index.filters(model, random):
        assert "ScalarIndexQuery" in dataset.scanner(filter=condition.sql).explain_plan()
    dataset.delete("id >= 20")
    with pytest.raises(Mismatch):
        index.check(dataset, model, random)
