"""A sync of one part of a table reads that part's keys, and ignores writers of the others."""

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import stored
from harness.java import UPSERT, JavaError

DAYS, PER_DAY = 10, 20_000
SYNC = [*UPSERT, "whenNotMatchedBySourceDelete"]


def rows(ids, day, value=1):
    count = len(ids)
    return pa.table({"id": ids, "day": np.broadcast_to(day, count), "v": np.full(count, value)})


def synced(uri, source, scope):
    sql = duckdb.connect()
    sql.register("old", stored(uri))
    sql.register("source", source)
    query = f"FROM old WHERE ({scope}) IS NOT TRUE UNION ALL FROM source ORDER BY id"
    return sql.sql(query).to_arrow_table()


@pytest.fixture
def days(uri):
    """Fragments end inside days, and every seventh row is deleted with a v of 0."""
    ids = np.arange(DAYS * PER_DAY)
    table = rows(ids, ids // PER_DAY, np.minimum(ids % 7, 1))
    lance.write_dataset(table, uri, max_rows_per_file=70_000).delete("v = 0")
    return uri


SOURCE = rows([*range(3 * PER_DAY, 4 * PER_DAY, 3), -1], 3, 5)


@pytest.mark.parametrize("scope", ["day = 3", "10 / v > 0 AND day = 3"])
def test_only_the_keys_of_the_scope_are_read(java, days, scope):
    expected = synced(days, SOURCE, scope)

    result = java.table(days).merge(SOURCE, [*SYNC, {"scope": scope}])

    assert stored(days) == expected
    assert result["numTargetRowsScanned"] <= PER_DAY


def test_writers_outside_the_scope_cause_no_second_run(java, days):
    expected = []

    def change_other_days():
        table = lance.dataset(days)
        table.insert(rows([-2], 11))
        table.update({"v": "9"}, "id % 1000 = 1 AND day IN (2, 4)")
        table.delete("day = 0")
        expected.append(synced(days, SOURCE, "day = 3"))

    result = java.table(days).merge(
        SOURCE, [*SYNC, {"scope": "day = 3"}], before_commit=change_other_days
    )

    assert stored(days) == expected[0]
    assert result["numAttempts"] == 2
    assert result["numTargetRowsScanned"] <= PER_DAY


def spoil_fragments_without(uri, day):
    """Makes the data files of the other days unreadable, and returns how to mend them."""
    others = [f for f in lance.dataset(uri).get_fragments() if not f.count_rows(f"day = {day}")]
    paths = [uri / "data" / file.path for other in others for file in other.data_files()]
    saved = {path: path.read_bytes() for path in paths}
    assert saved
    for path, content in saved.items():
        path.write_bytes(bytes(len(content)))
    return lambda: [path.write_bytes(content) for path, content in saved.items()]


@pytest.mark.parametrize(
    ("kind", "scope"),
    [
        ("BTREE", "day = 3"),
        ("BTREE", "day > 2 AND 4 > day AND 10 / v > 0"),
        ("BTREE", "day BETWEEN 3 AND 3"),
        ("BITMAP", "day = 3 AND 10 / v > 0"),
        ("BITMAP", "day IN (3)"),
    ],
)
def test_an_index_keeps_a_sync_from_the_files_of_other_days(java, days, kind, scope):
    lance.dataset(days).create_scalar_index("day", kind)
    lance.dataset(days).insert(rows([-3, -4], [3, 5]))
    expected, calls = synced(days, SOURCE, scope), [*SYNC, {"scope": scope}]
    mend = spoil_fragments_without(days, 3)

    assert "index day_idx for the scope" in java.table(days).explain(SOURCE, calls)
    java.table(days).merge(SOURCE, calls)

    mend()
    assert stored(days) == expected


def test_an_index_on_the_scope_narrows_an_upsert(java, days):
    lance.dataset(days).create_scalar_index("day", "BTREE")

    result = java.table(days).merge(SOURCE, [*UPSERT, {"scope": "day = 3"}])

    assert result["numTargetRowsScanned"] <= PER_DAY
    assert lance.dataset(days).count_rows("v = 5") == len(SOURCE)
    assert result["numUpdatedRows"] == sum(key % 7 > 0 for key in SOURCE["id"].to_pylist()[:-1])


@pytest.mark.parametrize("scope", ["day >= 1", "10 / v > 0 AND day = 3", "day = 3 OR v = 5"])
def test_an_index_is_not_used_for_a_wide_scope_or_after_what_could_fail(java, days, scope):
    lance.dataset(days).create_scalar_index("day", "BTREE")

    assert "day_idx" not in java.table(days).explain(SOURCE, [*SYNC, {"scope": scope}])


def test_an_index_narrows_the_conditions_of_by_source_clauses(java, days):
    lance.dataset(days).create_scalar_index("day", "BTREE")
    expected = synced(days, SOURCE, "day IN (3, 7)")
    calls = [*UPSERT, *({"whenNotMatchedBySourceDelete": f"target.day = {d}"} for d in (3, 7))]

    assert "index day_idx for a by-source clause" in java.table(days).explain(SOURCE, calls)
    java.table(days).merge(SOURCE, calls)

    assert stored(days) == expected


@pytest.mark.parametrize("use_index", [True, False])
def test_an_index_hides_no_error_of_a_row_whose_day_is_null(java, days, use_index):
    lance.dataset(days).insert(pa.table({"id": [-5], "day": pa.nulls(1, pa.int64()), "v": [0]}))
    lance.dataset(days).create_scalar_index("day", "BTREE")
    calls = [*SYNC, {"scope": "day = 3 AND 10 / v > 0"}, {"useIndex": use_index}]

    assert ("day_idx" in java.table(days).explain(SOURCE, calls)) == use_index
    with pytest.raises(JavaError, match="zero"):
        java.table(days).merge(SOURCE, calls)
