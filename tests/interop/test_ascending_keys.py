"""Keys that ascend through a table are searched and summarized in ways of their own."""

import random

import lance
import pyarrow as pa
import pytest
from harness.checks import validated

ROWS = 150_000
FIRST_KEYS = [
    (pa.int64(), -ROWS),
    (pa.int32(), -ROWS),
    (pa.uint64(), 2**63 - ROWS),
    (pa.uint32(), 2**32 - 3 * ROWS),
]


@pytest.mark.parametrize(("kind", "first"), FIRST_KEYS)
def test_a_feed_finds_every_row_of_its_keys(java, uri, kind, first):
    dice = random.Random(first)
    # Every second row repeats a key, and the second file starts again in the middle of the first.
    keys = [first + row // 2 * 3 for row in [*range(ROWS), *range(ROWS // 2, ROWS)]]
    schema = pa.schema({"id": kind, "v": pa.int64()})
    lance.write_dataset(pa.table([keys, [0] * len(keys)], schema), uri, max_rows_per_file=ROWS)
    table, newest, scanned = java.table(uri), {}, []

    for step in range(1, 6):
        edges = {keys[0], keys[255], keys[256], keys[65_536], keys[ROWS - 1], keys[-1] + step}
        changed = [*edges | {first + dice.randrange(2 * ROWS) for _ in range(40)}]
        result = table.merge(pa.table([changed, [step] * len(changed)], schema))
        newest |= dict.fromkeys(changed, step)
        scanned.append(result["numTargetRowsScanned"])

    expected = sorted((key, newest.get(key, 0)) for key in [*keys, *newest.keys() - set(keys)])
    found = validated(uri).to_table().to_pydict()
    assert sorted(zip(found["id"], found["v"], strict=True)) == expected
    assert scanned[-1] < scanned[0] / 5
