"""What the parts of the benchmark share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from bench import CORES
from harness.spark.distribution import LATEST, Distribution
from harness.spark.formats import OURS


def to_parquet(rows: pa.RecordBatchReader, path: Path) -> None:
    with pq.ParquetWriter(path, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def submit(
    folder: Path,
    part: str,
    plan: Mapping[str, object],
    settings: Mapping[str, object],
    jars: Sequence[Path] = (),
) -> Any:
    """Calls a function of timed_job.py with the plan as its arguments, and returns its result."""
    (folder / "plan.json").write_text(json.dumps({"part": part, **plan}))
    local = {"spark.master": f"local[{CORES}]", "spark.driver.memory": "6g"}
    script = Path(__file__).with_name("timed_job.py")
    Distribution(LATEST).submit(script, folder, {**local, **OURS, **settings}, jars)
    return json.loads((folder / "result.json").read_text())


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (heads, ["--:"] * len(heads), *rows):
        cells = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
