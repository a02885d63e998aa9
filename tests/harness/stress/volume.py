"""Many calls and large sources."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from harness.java import ADD, UPSERT, Java, JavaError, Source, Table, write_arrow
from harness.stress.setting import Figures, Setting, counters

MIB = 1 << 20


def many_calls(setting: Setting) -> Figures:
    """The heap is fixed and touched at the start, so any growth of RSS is native memory."""
    cycles = setting.size(30, 1000)
    uri = setting.create(counters(np.arange(1000), 0))
    with Java(["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"]) as java:
        table = java.table(uri)
        calls = _ten_calls(table, setting.folder)
        process = psutil.Process(java.process.pid)
        samples = []
        for cycle in range(1, cycles + 1):
            for call in calls:
                call()
            if cycle % 10 == 0:
                table.call("compact")
                table.call({"cleanup": "PT0S"})
                assert java.request("allocatedBytes") == 0, "Arrow memory leaked"
                rss = process.memory_info().rss // MIB
                samples.append((rss, process.num_threads(), process.num_fds()))
    assert pc.sum(setting.read(uri)["v"]).as_py() == cycles * 4 * 100

    # The first fifth warms the JVM up. Medians leave out idle threads that are about to end.
    fifth = max(1, len(samples) // 5)
    early = np.median(samples[fifth : 2 * fifth], axis=0)
    late = np.median(samples[-fifth:], axis=0)
    figures: Figures = {"calls": cycles * len(calls)}
    limits = {"RSS MiB": 48, "threads": 8, "file descriptors": 4}
    for (name, limit), before, after in zip(limits.items(), early, late, strict=True):
        figures[name] = f"{before:.0f} to {after:.0f}"
        assert after - before <= limit, f"{name} grew from {figures[name]}"
    return figures


def _ten_calls(table: Table, folder: Path) -> list[Callable[[], object]]:
    good = write_arrow(folder / "good.arrow", counters(np.arange(0, 1000, 10), 1), 30)
    repeated = write_arrow(folder / "repeated.arrow", counters([5, 6, 5], 1), 1)

    def succeeding(kind: str) -> Callable[[], object]:
        return lambda: table.merge(Source(kind, [good]), ADD)

    def failing(exception: str, call: Callable[[], object]) -> Callable[[], None]:
        def check() -> None:
            try:
                call()
            except JavaError as error:
                if error.kind != exception:
                    raise
            else:
                raise AssertionError(f"no {exception}")

        return check

    return [
        *map(succeeding, ("LIST", "SUPPLIER", "ONE_SHOT", "ARROW_FILES")),
        lambda: table.scan({"filter": "id < 50"}),
        failing("DuplicateKeyException", lambda: table.merge(Source("ONE_SHOT", [repeated]))),
        failing(
            "MergeAbortedException",
            lambda: table.merge(Source("LIST", [good]), ["whenMatchedFail"]),
        ),
        failing(
            "InvalidInputException", lambda: table.merge(Source("ONE_SHOT", [good]), on=["no"])
        ),
        failing("SourceException", lambda: table.merge(Source("SUPPLIER", [folder / "missing"]))),
        lambda: table.request("close"),
    ]


def indexed_400_mb(setting: Setting) -> Figures:
    return _upsert_text(setting, rows=400_000, kind="ONE_SHOT")


def text_over_2_gib(setting: Setting) -> Figures:
    return _upsert_text(setting, rows=2_300_000, kind="LIST")


def _upsert_text(setting: Setting, rows: int, kind: str) -> Figures:
    """Upserts rows of 1,000 bytes, half of them new, into a table with an index on its key."""
    known = np.arange(0, rows, 2)
    uri = setting.create(pa.table({"id": known, "text": pa.repeat("old", len(known))}))
    setting.open(uri).create_scalar_index("id", "BTREE")
    step = 50_000
    text = pa.array(f"{i:010}" * 100 for i in range(step))
    source = pa.concat_tables(
        pa.table({"id": np.arange(start, start + step), "text": text})
        for start in range(0, rows, step)
    )
    file = write_arrow(setting.folder / "text.arrow", source, step)
    with Java() as java:
        result = java.table(uri).merge(Source(kind, [file]), UPSERT)
    assert (result["numUpdatedRows"], result["numInsertedRows"]) == (rows // 2, rows // 2)

    dataset = setting.open(uri)
    dataset.validate()
    assert dataset.count_rows() == rows
    for batch in dataset.to_batches():
        assert batch["text"] == text.take(batch["id"].to_numpy() % step)
    return {"source MB": source["text"].nbytes // 10**6}
