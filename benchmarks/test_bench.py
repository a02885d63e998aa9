"""The benchmark's checks must be able to fail."""

from collections.abc import Callable
from pathlib import Path

import lance
import pyarrow as pa
import pytest
from bench import CHECKOUT, report
from bench.results import Results, Sample
from bench.store import Store
from bench.targets import targets
from bench.workloads import OURS, PYLANCE, SYNCED, VALUES, WORKLOADS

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


@pytest.mark.parametrize("name", ["scoped", "scoped-indexed", "scoped-alone"])
def test_row_check_wants_a_sync_to_delete_within_its_day(name: str, tmp_path: Path) -> None:
    store, workload = Store(tmp_path, SCALE), WORKLOADS[name].scaled(SCALE)
    assert store.source(workload) == store.source(WORKLOADS["scoped"].scaled(SCALE))
    source = pa.ipc.open_stream(store.source(workload)).read_all()

    def right_after_deleting(condition: str | None, copy: str) -> bool:
        store.copy(workload.table, "lance", tmp_path / copy)
        merge = lance.dataset(tmp_path / copy).merge_insert("key").when_matched_update_all()
        merge.when_not_matched_insert_all().when_not_matched_by_source_delete(condition)
        merge.execute(source)
        return store.found(workload.table, "lance", tmp_path / copy) == store.expected(workload, 1)

    assert right_after_deleting(workload.change.scope, "day")
    assert not right_after_deleting("key < 0", "none")
    assert right_after_deleting(None, "all") == (name == "scoped-alone")


@pytest.mark.parametrize("name", ["delete-few", "delete-many", "update-few", "update-many"])
def test_row_check_wants_a_statement_to_change_exactly_its_rows(name: str, tmp_path: Path) -> None:
    store, workload = Store(tmp_path, SCALE), WORKLOADS[name].scaled(SCALE)

    def right_after(predicate: str, copy: str) -> bool:
        store.copy(workload.table, "lance", tmp_path / copy)
        table = lance.dataset(tmp_path / copy)
        if workload.operation == "delete":
            table.delete(predicate)
        else:
            table.update(VALUES, predicate)
        return store.found(workload.table, "lance", tmp_path / copy) == store.expected(workload, 1)

    assert right_after(f"{workload.condition}", "same")
    assert not right_after(f"{workload.condition} AND key % 2 = 0", "fewer")
    assert not right_after(f"{workload.condition} OR key < 5", "more")


def test_check_of_changes_wants_each_image_of_the_merge(tmp_path: Path) -> None:
    store, workload = Store(tmp_path, SCALE), WORKLOADS["changes-2m"].scaled(SCALE)
    source = pa.ipc.open_stream(store.source(workload)).read_all().to_pylist()
    stored = lance.dataset(store.table(workload.table)).to_table().to_pylist()
    old = {row["key"]: row for row in stored}
    images = [(old[row["key"]], "update_preimage") for row in source if row["key"] in old]
    images += [(row, "update_postimage" if row["key"] in old else "insert") for row in source]
    changes = [row | {"_commit_version": 2, "_change_type": kind} for row, kind in images]

    assert store.has_changes(workload, changes)
    assert not store.has_changes(workload, changes[1:])
    assert not store.has_changes(workload, [changes[0] | {"v2": 2.0}, *changes[1:]])


def test_stable_feed_differs_from_feed_only_in_its_row_ids(tmp_path: Path) -> None:
    store = Store(tmp_path, SCALE)
    feed, stable = (WORKLOADS[name].scaled(SCALE) for name in ("feed", "stable-feed"))
    assert lance.dataset(store.table(stable.table)).has_stable_row_ids
    assert not lance.dataset(store.table(feed.table)).has_stable_row_ids
    assert store.expected(stable, stable.change.merges) == store.expected(feed, feed.change.merges)


def test_the_page_has_each_figure_with_sync_and_without(tmp_path: Path) -> None:
    results, page = Results(tmp_path / "results.json", 1), tmp_path / "page.md"
    results.add("feed", OURS, Sample("2001-01-01", 1.0, 50, 100), append=False)
    results.add("stable-feed", OURS, Sample("2002-02-02", 3.0, 50, 100), append=False)
    results.add("stable-feed", SYNCED, Sample("2002-02-02", 4.0, 50, 100), append=False)
    report.write(results, CHECKOUT / "docs/performance.md", page)
    text = page.read_text()
    assert "Measured on 2001-01-01 and 2002-02-02:" in text
    assert "| stable-feed | 4.00 s (3.00 s) | (3.00x) |  |" in text
    assert "| stable-feed | time against feed | at most 2.00x | 3.00x |" in text
    assert "<!-- scopes -->\n\nNot measured yet." in text


def test_targets_follow_the_runs_that_the_file_keeps(tmp_path: Path) -> None:
    path = tmp_path / "results.json"

    def verdict_after(engine: str, started: str, seconds: float, *, append: bool = False) -> str:
        Results(path, 1).add("scattered", engine, Sample(started, seconds, 1, 100), append=append)
        return next(t.verdict for t in targets(Results(path, 1)) if t.workload == "scattered")

    assert verdict_after(PYLANCE, "first", 3.0) == "not measured"
    assert verdict_after(OURS, "first", 2.0) == "missed"
    assert verdict_after(OURS, "second", 0.5) == "met"
    assert verdict_after(OURS, "third", 1.3, append=True) == "missed"
