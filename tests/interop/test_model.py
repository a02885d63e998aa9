"""A quick share of the model test. `scripts/model-test` runs any range of seeds."""

from dataclasses import replace
from random import Random

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness.java import UPSERT
from harness.model.arrow import to_table
from harness.model.changes import check_changes
from harness.model.columns import DIMENSIONS, Column, Kind
from harness.model.compare import Mismatch
from harness.model.indices import possible_indices
from harness.model.rows import Model
from harness.model.seeds import outcomes
from harness.model.values import draw

ONCE_FAILED = (58, 163, 168, 183, 275, 298, 447, 710, 1007, 1689, 1942, 2438, 3525, 3708)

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


@pytest.mark.parametrize("lost", ["delete", "update_preimage", "update_postimage", "insert"])
def test_the_check_of_changes_notices_lost_ones(java, uri, lost):
    before = Model((KEY, TEXT), [{"id": n, "text": "old"} for n in (1, 2, 3)])
    after = before.holding([before.rows[1], {"id": 3, "text": "new"}, {"id": 4, "text": "new"}])
    lance.write_dataset(to_table(before.columns, before.rows), uri)
    table = java.table(uri)
    sync = [*UPSERT, "whenNotMatchedBySourceDelete", {"skipUnchanged": True}]
    table.merge(to_table(after.columns, after.rows), sync)
    history, changes = {1: before, 2: after}, table.changes(1, 2)

    check_changes(changes, history, 1, 2)
    with pytest.raises(Mismatch):
        check_changes(changes.filter(pc.field("_change_type") != lost), history, 1, 2)
