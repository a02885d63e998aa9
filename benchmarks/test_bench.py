"""The benchmark's checks must be able to fail."""

from collections.abc import Callable
from pathlib import Path

import lance
import pyarrow as pa
import pytest
from bench.results import Results, Sample
from bench.store import Store
from bench.targets import targets
from bench.workloads import OURS, PYLANCE, WORKLOADS

SCALE = 0.001

DAMAGE: dict[str, Callable[[lance.LanceDataset], object]] = {
    "lost row": lambda table: table.delete("key = 7"),
    "repeated row": lambda table: table.insert(table.head(1)),
    "moved row with a wrong value": lambda table: table.update({"v2": "2.0"}, "key = 7"),
    "column with a wrong value": lambda table: (
        table.merge_insert("key")
        .when_matched_update_all()
        .write_mode("rewrite_columns")
        .execute(pa.table({"key": [7], "v2": [2.0]}))
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_row_check_accepts_the_merge_and_notices(damage: str, tmp_path: Path) -> None:
    store, workload = Store(tmp_path, SCALE), WORKLOADS["scattered-2m"].scaled(SCALE)
    path = tmp_path / "copy"
    store.copy(workload.table, "lance", path)
    expected = store.expected(workload, 1)
    assert store.found(workload.table, "lance", path) != expected

    table = lance.dataset(path)
    source = pa.ipc.open_stream(store.source(workload)).read_all()
    table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all().execute(
        source
    )
    assert store.found(workload.table, "lance", path) == expected

    DAMAGE[damage](table)
    assert store.found(workload.table, "lance", path) != expected


def test_targets_follow_the_runs_that_the_file_keeps(tmp_path: Path) -> None:
    path = tmp_path / "results.json"

    def verdict_after(engine: str, started: str, seconds: float, *, append: bool = False) -> str:
        Results(path, 1).add("scattered", engine, Sample(started, seconds, 1, 100), append=append)
        return next(t.verdict for t in targets(Results(path, 1)) if t.workload == "scattered")

    assert verdict_after(PYLANCE, "first", 3.0) == "not measured"
    assert verdict_after(OURS, "first", 2.0) == "missed"
    assert verdict_after(OURS, "second", 0.9) == "met"
    assert verdict_after(OURS, "third", 1.3, append=True) == "missed"
