"""A handle with autoMaintenance keeps a feed cheap, and changes no row and no outcome."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import stored, validated
from harness.java import Java

STEP = 70_000


def rows(ids, value=0):
    ids = np.asarray(ids)
    text = pa.array(ids % 11).cast(pa.string())
    return pa.table({"id": ids, "v": np.full(len(ids), value), "tag": ids % 3, "text": text})


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("reopens", [False, True])
def test_a_feed_leaves_few_fragments_and_every_version(java, uri, reopens, stable):
    lance.write_dataset(rows(range(20_000)), uri, enable_stable_row_ids=stable)
    table = java.table(uri, sync=False, auto_maintenance=True)
    table.call({"createIndex": ["id"]})
    (large,) = lance.dataset(uri).get_fragments()
    values, versions = dict.fromkeys(range(20_000), 0), {}

    for step in range(1, 81):
        ids = [step * 97, 19_999, 20_000 + step]
        versions[table.merge(rows(ids, step))["version"]] = step
        values |= dict.fromkeys(ids, step)
        assert len(lance.dataset(uri).get_fragments()) <= 35
        if reopens:
            table.request("close")

    assert stored(uri)["v"].to_pylist() == [values[key] for key in sorted(values)]
    dataset = validated(uri)
    assert dataset.get_fragments()[0].data_files() == large.data_files()
    assert len(dataset.versions()) == dataset.version < 100
    for version, step in versions.items():
        assert dataset.checkout_version(version).count_rows() == 20_000 + step


def test_it_is_off_by_default(java, uri):
    lance.write_dataset(rows(range(100)), uri, max_rows_per_file=2)

    assert java.table(uri).insert(rows([100]))["version"] == lance.dataset(uri).version


def test_a_call_that_changes_nothing_maintains_nothing(java, uri):
    lance.write_dataset(rows(range(100)), uri, max_rows_per_file=2)
    table = java.table(uri, auto_maintenance=True)

    table.dry_run(rows([1]))
    table.merge(rows([1]), ["whenNotMatchedInsertAll"])

    assert lance.dataset(uri).version == 1


@pytest.mark.parametrize("stable", [False, True])
def test_indices_follow_the_rows_in_few_segments(java, uri, stable):
    dataset = lance.write_dataset(rows(range(STEP)), uri, enable_stable_row_ids=stable)
    kinds = {"id": "BTREE", "tag": "BITMAP", "v": "ZONEMAP", "text": "INVERTED"}
    for column, kind in kinds.items():
        dataset.create_scalar_index(column, kind)
    table = java.table(uri, sync=False, auto_maintenance=True)

    for step in range(1, 7):
        table.merge(rows([*range(step, 5000, 7), *range(step * STEP, (step + 1) * STEP)], step))

        dataset = validated(uri)
        for index in dataset.describe_indices():
            assert dataset.stats.index_stats(index.name)["num_unindexed_rows"] == 0
            assert len(index.segments) <= 3
        for test in (f"id IN (1, 2, 8, {step * STEP})", "tag = 1", f"v = {step}", "v = 0"):
            found = [
                sorted(dataset.to_table(["id"], test, use_scalar_index=used)["id"].to_pylist())
                for used in (True, False)
            ]
            assert found[0] == found[1]
        hits = dataset.to_table(["id"], full_text_query="7").num_rows
        assert hits == dataset.count_rows("text = '7'")
    assert table.merge(rows([2, 3 * STEP, 6 * STEP + 1], 9))["numTargetRowsScanned"] < 10


def test_jobs_that_race_to_extend_the_indices_report_no_damage(uri, capfd):
    dataset = lance.write_dataset(rows(range(1000)), uri)
    for column in ("id", "tag", "v"):
        dataset.create_scalar_index(column, "BTREE")

    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        jobs = [stack.enter_context(Java()) for _ in range(3)]
        tables = [job.table(uri, sync=False, auto_maintenance=True) for job in jobs]
        for start in range(1000, 4 * STEP, STEP):
            source = rows(range(start, start + STEP))
            list(pool.map(lambda table, source=source: table.merge(source), tables))

    assert "cannot read" not in capfd.readouterr().err
    assert stored(uri) == rows(range(1000 + 4 * STEP))


def test_a_fragment_with_many_deleted_rows_is_rewritten(java, uri):
    lance.write_dataset(rows(range(20_000)), uri)

    java.table(uri, auto_maintenance=True).merge(rows(range(6000)), ["whenMatchedDelete"])

    assert [f.physical_rows for f in validated(uri).get_fragments()] == [14_000]
    assert stored(uri) == rows(range(6000, 20_000))


def test_its_failure_is_logged_once_and_fails_no_call(uri, capfd):
    dataset = lance.write_dataset(rows(range(100)), uri, max_rows_per_file=2)
    dataset.create_scalar_index("tag", "BTREE")
    for file in (uri / "_indices").rglob("*.lance"):
        file.write_bytes(b"damaged")

    with Java() as java:
        table = java.table(uri, auto_maintenance=True)
        versions = [table.merge(rows([key]))["version"] for key in (100, 101, 102)]

    assert versions == [3, 4, 5]
    assert capfd.readouterr().err.count("automatic maintenance of") == 1
    assert lance.dataset(uri).to_table().sort_by("id") == rows(range(103))


def test_fragments_that_are_full_in_bytes_are_not_small(java, uri):
    dataset = lance.write_dataset(rows(range(40_000)), uri, max_rows_per_file=1000)
    dataset.update_config({"lance.compaction.max_bytes_per_file": "4096"})

    result = java.table(uri, auto_maintenance=True).merge(rows([1]))

    assert result["version"] == lance.dataset(uri).version


def test_it_keeps_the_key_index_in_use_on_a_table_that_would_defer_remaps(java, uri):
    dataset = lance.write_dataset(rows(range(100_000)), uri, max_rows_per_file=2000)
    dataset.update_config({"lance.compaction.defer_index_remap": "true"})
    table = java.table(uri, auto_maintenance=True)
    table.call({"createIndex": ["id"]})

    table.merge(rows([1]))

    assert len(validated(uri).get_fragments()) <= 2
    assert table.merge(rows([5]))["numTargetRowsScanned"] <= 2
