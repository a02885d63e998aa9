"""The figures that the library is held to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench import units
from bench.results import Results, ratio
from bench.workloads import OURS, PYLANCE, PYLANCE_DEFAULTS, SYNCED, WORKLOADS

_MB = 1_000_000
# In Arrow: two numbers, and two strings of 48 letters with their offsets.
_ROW_BYTES = 120
# A workload, its baseline, and the most time that it may take as a multiple of the baseline's.
_SLOWDOWNS = [
    ("auto-feed", "long-feed", 1),
    ("stable-feed", "feed", 2),
    ("indexed-trickle", "indexed-trickle-2m", 1.5),
    ("indexed-trickle-uuid", "indexed-trickle-uuid-2m", 1.5),
    ("scoped", "scoped-alone", 1.5),
    ("scoped-indexed", "scoped-alone", 1.5),
    ("merge-sql", "merge-builder", 1.1),
    ("changes", "changes-2m", 1.5),
]


@dataclass(frozen=True)
class Target:
    workload: str
    figure: str
    measured: float | None
    show: Callable[[float | None], str]
    least: float | None = None
    most: float | None = None

    @property
    def bound(self) -> str:
        if self.least is not None:
            return f"at least {self.show(self.least)}"
        return "" if self.most is None else f"at most {self.show(self.most)}"

    @property
    def verdict(self) -> str:
        if self.measured is None or not self.bound:
            return "not measured"
        low = self.least is not None and self.measured < self.least
        high = self.most is not None and self.measured > self.most
        return "missed" if low or high else "met"


def targets(results: Results) -> Iterator[Target]:
    for name, workload in WORKLOADS.items():
        if workload.target is not None:
            speedup = results.speedup(name, OURS, PYLANCE)
            yield Target(name, "speed against pylance", speedup, units.times, least=workload.target)
        if PYLANCE_DEFAULTS in workload.engines:
            speedup = results.speedup(name, OURS, PYLANCE_DEFAULTS)
            yield Target(name, "speed against its defaults", speedup, units.times, least=1.6)
        if PYLANCE in workload.engines:
            ours, theirs = (results.added_rss(name, engine) for engine in (OURS, PYLANCE))
            yield Target(name, "added RSS against pylance", ours, units.size, most=theirs)
            size = ratio(results.bytes_written(name, OURS), results.bytes_written(name, PYLANCE))
            yield Target(name, "bytes written against pylance", size, units.times, most=1.1)

    speedup = results.speedup("insert", SYNCED, PYLANCE)
    yield Target("insert", "speed against pylance, with sync", speedup, units.times, least=1.3)
    spilled = results.median("big-stream", OURS, lambda sample: sample.bytes_spilled)
    source = WORKLOADS["big-stream"].scaled(results.scale).change.rows * _ROW_BYTES
    yield Target(
        "big-stream", "spilled against the source", ratio(spilled, source), units.times, most=1.2
    )

    for name in ("stream", "scattered"):
        large, small = results.added_rss(name, OURS), results.added_rss(f"{name}-5m", OURS)
        growth = None if large is None or small is None else large - small
        yield Target(name, "added RSS", large, units.size, most=150 * _MB)
        yield Target(name, "added RSS, 20M rows less 5M", growth, units.size, most=40 * _MB)

    for name, workload in WORKLOADS.items():
        if workload.memory_limit is None or name.endswith("-tenth"):
            continue
        allowed = 2 * workload.memory_limit + 150 * _MB
        yield Target(name, "added RSS", results.added_rss(name, OURS), units.size, most=allowed)
        growth = ratio(results.seconds(name, OURS), results.seconds(f"{name}-tenth", OURS))
        yield Target(name, "time for ten times the data", growth, units.times, most=12)

    for column in ("key", "vector"):
        covered = results.coverage("vector", OURS, column)
        yield Target("vector", f"rows in the index on `{column}`", covered, units.share, least=1)

    drift = results.median("long-feed", OURS, lambda sample: sample.tenths[-1] / sample.tenths[0])
    yield Target("long-feed", "time per merge, last tenth to first", drift, units.times, most=1.25)

    for name, baseline, most in _SLOWDOWNS:
        slowdown = results.slowdown(name, baseline, OURS)
        yield Target(name, f"time against {baseline}", slowdown, units.times, most=most)
