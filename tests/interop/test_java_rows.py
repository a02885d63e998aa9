"""Random tables that pylance wrote are the same after a pass through Java's maps."""

from random import Random

import lance
import pytest
from harness.checks import validated
from harness.java import Source
from harness.model.arrow import to_table
from harness.model.compare import compare_rows
from harness.model.schemas import new_schema
from harness.model.values import draw


@pytest.mark.parametrize("seed", range(40))
def test_a_copy_through_maps_is_exact(java, uri, tmp_path, seed):
    random = Random(seed)
    columns = new_schema(random, "2.2", 6)
    rows = [{column.name: draw(column, random, 0) for column in columns} for _ in range(20)]
    original = to_table(columns, rows)
    lance.write_dataset(original, tmp_path / "original", data_storage_version="2.2")
    lance.write_dataset(original.slice(0, 0), uri, data_storage_version="2.2")

    java.table(uri).insert(Source(None, [tmp_path / "original"]))

    copy = validated(uri).scanner(blob_handling="all_binary").to_table()
    compare_rows("the copy", copy, columns, rows)
