"""explain() tells what the next run does."""

import lance
import pyarrow as pa
import pytest
from harness.checks import stored
from harness.java import UPSERT, Java, Source, write_arrow

ROWS = 100_000


def line(plan, start):
    return next(line for line in plan.splitlines() if line.startswith(start))


def indexed(java, uri):
    dataset = lance.write_dataset(pa.table({"id": range(ROWS), "v": range(ROWS)}), uri)
    dataset.create_scalar_index("id", "BTREE")
    return java.table(uri)


@pytest.mark.parametrize(
    ("use_index", "expected"),
    [
        (True, [["index"], ["index"], ["index"], ["index", "key summaries"]]),
        (False, [[], [], ["key summaries"], ["key summaries"]]),
    ],
)
def test_each_merge_of_a_feed_runs_as_explained(java, uri, use_index, expected):
    table, claims, calls = indexed(java, uri), [], [*UPSERT, {"useIndex": use_index}]
    for step in range(4):
        source = pa.table({"id": range(5 * step, 5 * step + 5), "v": [0] * 5})
        table.explain(source, calls)
        speed_ups = line(table.explain(source, calls), "speed-ups")
        claims.append([name for name in ("index", "key summaries") if name in speed_ups])

        scanned = table.merge(source, calls)["numTargetRowsScanned"]

        assert (scanned < ROWS) == bool(claims[-1])
    assert claims == expected


def test_nothing_is_promised_for_a_source_of_unknown_size(java, uri, tmp_path):
    rows = pa.table({"id": range(ROWS), "v": range(ROWS)})
    source = Source("SUPPLIER", [write_arrow(tmp_path / "source.arrow", rows)])

    plan = indexed(java, uri).explain(source)

    assert line(plan, "speed-ups") == "speed-ups: write while matching"
    assert "index id_idx up to 6 rows" in line(plan, "only if")


def test_a_column_that_is_not_stored_is_reported(uri, capfd):
    lance.write_dataset(pa.table({"id": [1]}), uri)
    source = pa.table({"id": [1], "email": ["a@example.com"]})
    calls = [{"whenMatchedUpdateAll": "source.email IS NOT NULL"}, {"evolveSchema": True}]
    with Java() as java:
        table = java.table(uri)

        assert "'email'" in line(table.explain(source, calls), "not stored")
        table.merge(source, calls)
        assert "not stored: 'email'" in capfd.readouterr().err
        assert stored(uri).column_names == ["id"]

        table.merge(source, [*calls, {"keepColumns": ["email"]}])
        assert stored(uri) == source
