"""Idempotency markers outlive what pylance does to a table."""

from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.fixtures import FIXTURES
from harness.java import ADD

BATCH = pa.table({"id": [1], "v": [5]})
ONCE = [*ADD, {"idempotent": ["feed", 7]}]


@pytest.fixture
def table(java, uri):
    lance.write_dataset(pa.table({"id": [1], "v": [10]}), uri)
    table = java.table(uri)
    assert table.call({"lastCommitted": "feed"}) is None
    assert not table.merge(BATCH, ONCE)["alreadyApplied"]
    return table


def test_a_marker_survives_append_update_compaction_and_cleanup(table, uri):
    for change in (
        lambda dataset: dataset.insert(pa.table({"id": [2], "v": [20]})),
        lambda dataset: dataset.update({"v": "21"}, "id = 2"),
        lambda dataset: dataset.create_scalar_index("id", "BTREE"),
        lambda dataset: dataset.optimize.compact_files(),
        lambda dataset: dataset.cleanup_old_versions(timedelta(0)),
    ):
        change(validated(uri))
        table.request("close")
        assert table.call({"lastCommitted": "feed"}) == 7
        assert table.merge(BATCH, ONCE)["alreadyApplied"]

    assert len(validated(uri).versions()) == 1
    assert stored(uri).to_pydict() == {"id": [1, 2], "v": [15, 21]}


def test_a_restore_takes_the_marker_back_with_the_rows(table, uri):
    lance.dataset(uri, version=1).restore()

    assert table.call({"lastCommitted": "feed"}) is None
    assert not table.merge(BATCH, ONCE)["alreadyApplied"]
    assert stored(uri)["v"].to_pylist() == [15]


@pytest.mark.usefixtures("table")
def test_a_marker_is_written_as_the_first_release_wrote_it(uri):
    assert validated(FIXTURES / "marker.lance").metadata == {"lance-merge.txn.orders-cdc": "42"}
    assert validated(uri).metadata == {"lance-merge.txn.feed": "7"}
