"""Several processes write one table at default settings. No call may fail."""

import time
from collections import Counter
from statistics import mean, median

import numpy as np
import pyarrow as pa

from harness.java import ADD, UPSERT, Call, Source, Table, write_arrow
from harness.stress.setting import Figures, Setting, counters, repeating, together


def shared_counters(setting: Setting) -> Figures:
    return _add_to_counters(setting, pa.int64(), indexed=False)


def indexed_counters(setting: Setting) -> Figures:
    return _add_to_counters(setting, pa.string(), indexed=True)


def _add_to_counters(setting: Setting, key_type: pa.DataType, *, indexed: bool) -> Figures:
    processes = 4 if setting.storage or (indexed and not setting.full) else 8
    merges = setting.size(5, 25 if setting.storage else 50)

    attempts: list[int] = []
    seconds: list[float] = []

    def rows(ids: list[int], value: int) -> pa.Table:
        return counters(pa.array(ids).cast(key_type), value)

    def keys(writer: int, turn: int) -> list[int]:
        """Two old counters, one that all writers start in this turn, and a private one."""
        return [0, 1 + (writer + turn) % 9, 1000 + turn, 10_000 * (writer + 1) + turn]

    def write(writer: int, table: Table) -> None:
        for turn in range(merges):
            start = time.monotonic()
            attempts.append(table.merge(rows(keys(writer, turn), writer + 1), ADD)["numAttempts"])
            seconds.append(time.monotonic() - start)

    uri = setting.create(rows(list(range(1000)), 0))
    if indexed:
        setting.open(uri).create_scalar_index("id", "BTREE")
    with (
        setting.writers(uri, processes) as tables,
        repeating(lambda: setting.compact(uri), pause=0.05) as compactions,
    ):
        together(tables, write)

    sums = Counter(dict.fromkeys(range(1000), 0))
    for writer in range(processes):
        for turn in range(merges):
            sums.update(dict.fromkeys(keys(writer, turn), writer + 1))
    expected = pa.table({"id": pa.array(sums).cast(key_type), "v": list(sums.values())})
    assert setting.read(uri) == expected.sort_by("id"), "a sum is wrong or a key is repeated"
    return {
        "processes": processes,
        "merges": len(attempts),
        "mean attempts": round(mean(attempts), 1),
        "most attempts": max(attempts),
        "median seconds": round(median(seconds), 2),
        "most seconds": round(max(seconds), 1),
        "compactions": _committed(compactions.result()),
    }


def same_new_keys(setting: Setting) -> Figures:
    rounds = setting.size(5, 15)
    uri = setting.create(counters([-1], 0))
    with setting.writers(uri, 4) as tables:
        for turn in range(rounds):
            ids = np.arange(100 * turn, 100 * (turn + 1))
            results = _all_merge(tables, counters(ids, turn), UPSERT)
            assert sorted(result["numInsertedRows"] for result in results) == [0, 0, 0, 100]
    assert setting.read(uri)["id"].to_pylist() == list(range(-1, 100 * rounds))
    return {"processes": 4, "rounds": rounds, "new rows": 100 * rounds}


def same_marker(setting: Setting) -> Figures:
    batches = setting.size(5, 50)
    uri = setting.create(counters([0], 0))
    with setting.writers(uri, 2) as tables:
        for batch in range(batches):
            once: list[Call] = [*ADD, {"idempotent": ["feed", batch]}]
            results = _all_merge(tables, counters([0], 1), once)
            assert sorted(result["alreadyApplied"] for result in results) == [False, True]
    assert setting.read(uri) == counters([0], batches)
    return {"processes": 2, "batches": batches}


def _all_merge(tables: list[Table], rows: pa.Table, calls: list[Call]) -> list[dict[str, int]]:
    return together(tables, lambda _, table: table.merge(rows, calls))


def long_merge(setting: Setting) -> Figures:
    """Small merges add rows, and change others that share a fragment with the long merges' rows."""
    size = setting.size(400_000, 4_000_000)
    fragment = size // 4
    uri = setting.create(counters(np.arange(size), 0), max_rows_per_file=fragment)
    changed = np.arange(0, size, 2)
    untouched = iter(range(1, size, 2))
    added: list[int] = []

    def small_merge() -> None:
        added.append(next(untouched))
        small.merge(counters([added[-1], size + added[-1]], 1), ADD)

    source = Source("ONE_SHOT", [write_arrow(setting.folder / "long.arrow", counters(changed, 1))])
    figures: Figures = {"table rows": size, "source rows": len(changed)}
    with (
        setting.writers(uri, 2) as (large, small),
        repeating(small_merge, pause=0.02) as merges,
        repeating(lambda: setting.compact(uri, target_rows_per_fragment=1000), 0.1) as compactions,
    ):
        for name, calls in (("upsert", UPSERT), ("SET", ADD)):
            start = time.monotonic()
            result = large.merge(source, calls)
            figures[f"{name} attempts"] = result["numAttempts"]
            figures[f"{name} seconds"] = round(time.monotonic() - start, 1)
    small_merges = len(merges.result())
    values = np.zeros(size, np.int64)
    values[changed], values[added] = 2, 1
    old_rows = pa.table({"id": np.arange(size), "v": values})
    expected = pa.concat_tables([old_rows, counters(size + np.array(added), 1)])
    assert setting.read(uri) == expected, "a change was lost"
    return figures | {"small merges": small_merges, "compactions": _committed(compactions.result())}


def _committed(compactions: list[bool]) -> str:
    return f"{sum(compactions)} of {len(compactions)} tries"
