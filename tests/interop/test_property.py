"""The property test of java/conformance, on indexed tables that only pylance can make."""

import os
from datetime import date, datetime
from decimal import Decimal
from itertools import product

import lance
import pyarrow as pa

KEYS = [
    pa.array([1, None, -3]),
    pa.array([1, 2, 3], pa.int32()),
    pa.array([1, 2, 2**64 - 1], pa.uint64()),
    pa.array(["", None, "it's"]),
    pa.array([b"", b"a", b"b"]),
    pa.array([-0.0, float("nan"), 1.5]),
    pa.array([Decimal("0.01"), Decimal(0), None], pa.decimal128(12, 2)),
    pa.array([date(1970, 1, 1), date(1970, 1, 2), None]),
    pa.array([datetime(1970, 1, 1), None, datetime(2024, 1, 1)], pa.timestamp("us", "UTC")),
]


def make_templates(folder):
    paths = []
    for number, (key, index) in enumerate(product(KEYS, ["BTREE", "BITMAP", "BTREE"])):
        columns = {"v": [1, 2, 70], "id": key, "s": ["a", "b", None], "l": [[1], [], None]}
        rows = pa.table(columns).set_column(3, "l", pa.array(columns["l"], pa.list_(pa.int32())))
        if number % 4 == 0:
            rows = rows.append_column("id2", pa.array(["", "it's", ""]))
        paths.append(folder / f"{number}.lance")
        dataset = lance.write_dataset(
            rows,
            paths[-1],
            enable_stable_row_ids=number % 2 == 1,
            data_storage_version=["2.0", "2.1", "2.2", "2.2", "2.2"][number % 5],
        )
        dataset.create_scalar_index("id", index)
        dataset.create_scalar_index("v", "BTREE")
    return paths


def test_random_merges_agree_with_duckdb(java, tmp_path):
    """PROPERTY_SEEDS is start:stop:step. Odd seeds start from a template."""
    seeds = range(*map(int, os.environ.get("PROPERTY_SEEDS", "1:109:2").split(":")))

    tally = java.request("scenarios", templates=make_templates(tmp_path), seeds=list(seeds))

    print(tally)
    assert tally["scenarios"] == len(seeds)
