"""Writes the indexed tables under tests/fixtures, which let Java tests meet indices without Python.

Run from the tests folder: python -m harness.fixtures
"""

import shutil
from datetime import timedelta
from pathlib import Path

import lance
import pyarrow as pa

FIXTURES = Path(__file__).parents[1] / "fixtures"


def write_indexed(path: Path, column: str, *, stable_row_ids: bool) -> None:
    shutil.rmtree(path, ignore_errors=True)
    rows = pa.table({"id": [1, 2], "v": [10, 20]})
    table = lance.write_dataset(rows, path, enable_stable_row_ids=stable_row_ids)
    table.create_scalar_index(column, "BTREE")
    table.cleanup_old_versions(timedelta(0))


if __name__ == "__main__":
    write_indexed(FIXTURES / "indexed-key.lance", "id", stable_row_ids=False)
    write_indexed(FIXTURES / "indexed-value.lance", "v", stable_row_ids=True)
