"""A sync of one part of a table reads that part's keys, and ignores writers of the others."""

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import stored
from harness.java import UPSERT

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
