"""Rewrites the tables of the performance page, each between `<!-- name -->` and `<!-- end -->`."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median

from bench import BenchmarkError, chart
from bench.results import Results, ratio
from bench.targets import targets
from bench.units import duration, share, size, times
from bench.workloads import (
    DELTA,
    DUCKDB,
    FLOOR,
    ONE_CORE,
    OURS,
    PYLANCE,
    PYLANCE_DEFAULTS,
    SYNCED,
    WORKLOADS,
)

_ENGINES = {SYNCED: "lance-merge", PYLANCE: "pylance", DUCKDB: "DuckDB", DELTA: "delta-rs"}
_PHASES = ("read", "match", "decide", "write", "commit")
_COMPARED = [
    name
    for name, workload in WORKLOADS.items()
    if workload.target is not None and workload.group not in ("key-index", "statements")
]
_NOT_MEASURED = "Not measured yet."


def write(results: Results, template: Path, page: Path) -> None:
    """Writes `template` to `page` with its tables filled in, and draws the chart beside it."""
    text = template.read_text()
    sections = {name: section(results) for name, section in _SECTIONS.items()}
    picture = page.with_suffix(".svg")
    drawn = chart.draw(results, _COMPARED, picture)
    sections["chart"] = f"![Speed as a multiple of pylance's]({picture.name})" if drawn else ""
    for name, content in sections.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not found:
            raise BenchmarkError(f"{template} has no section <!-- {name} -->")
        text = f"{text[: found.start(1)]}\n{content or _NOT_MEASURED}\n\n{text[found.end(1) :]}"
    page.write_text(text)


def _table(header: list[str], rows: Iterable[list[str]], labels: int = 1) -> str:
    """A Markdown table of the rows that have a figure after their `labels` first cells."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    body = [row for row in rows if any(row[labels:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body]) if body else ""


def _taking(engine: str) -> list[str]:
    return [name for name, workload in WORKLOADS.items() if engine in workload.engines]


def _members(group: str) -> list[str]:
    return [name for name, workload in WORKLOADS.items() if workload.group == group]


def _machine(results: Results) -> str:
    days = {day for name, own in WORKLOADS.items() for day in results.days(name, own.engines)}
    return f"Measured on {' and '.join(sorted(days))}: {results.machine}." if days else ""


def _both(figure: Callable[[str], str]) -> str:
    """A figure at our defaults, and in brackets without sync."""
    return " ".join(filter(None, [figure(SYNCED), figure(OURS) and f"({figure(OURS)})"]))


def _our_time(results: Results, name: str) -> str:
    return _both(lambda engine: duration(results.seconds(name, engine)))


def _our_speed(results: Results, name: str, peer: str = PYLANCE) -> str:
    return _both(lambda engine: times(results.speedup(name, engine, peer)))


def _our_slowdown(results: Results, name: str, baseline: str) -> str:
    return _both(lambda engine: times(results.slowdown(name, baseline, engine)))


def _time(results: Results) -> str:
    def cell(name: str, engine: str) -> str:
        merges = WORKLOADS[name].scaled(results.scale).change.merges
        done = results.median(name, engine, lambda sample: sample.merges)
        note = f" for {done:.0f} of {merges}" if done and done < merges else ""
        return duration(results.seconds(name, engine)) + note

    def row(name: str, peer: str) -> list[str]:
        defaults = peer == PYLANCE_DEFAULTS
        peers = [peer] if defaults else [PYLANCE, DUCKDB, DELTA]
        ours, theirs = ({s.started for s in results.samples(name, e)} for e in (OURS, peer))
        apart = " (not interleaved)" if ours and theirs and ours != theirs else ""
        runs = [str(count) for e in (OURS, *peers) if (count := len(results.samples(name, e)))]
        return [
            f"{name}, pylance's defaults" if defaults else name,
            _our_speed(results, name, peer) + apart,
            _our_time(results, name),
            *(cell(name, engine) for engine in peers),
            *[""] * (3 - len(peers)),
            ", ".join(runs),
        ]

    rows = [row(name, PYLANCE) for name in _COMPARED]
    rows += [row(name, PYLANCE_DEFAULTS) for name in _taking(PYLANCE_DEFAULTS)]
    return _table(["Workload", "Speed against pylance", *_ENGINES.values(), "Runs"], rows)


def _costs(results: Results, name: str, engine: str) -> str:
    written = size(results.bytes_written(name, engine))
    return written and f"{size(results.added_rss(name, engine)) or '?'} / {written}"


def _memory(results: Results) -> str:
    rows = ([name, *(_costs(results, name, engine) for engine in _ENGINES)] for name in _COMPARED)
    return _table(["Workload", *_ENGINES.values()], rows)


def _vector(results: Results) -> str:
    rows = (
        [
            _ENGINES[engine],
            _our_time(results, "vector")
            if engine == SYNCED
            else duration(results.seconds("vector", engine)),
            size(results.added_rss("vector", engine)),
            size(results.bytes_written("vector", engine)),
            *(share(results.coverage("vector", engine, column)) for column in ("key", "vector")),
        ]
        for engine in (SYNCED, PYLANCE)
    )
    return _table(["", "Time", "Added RSS", "Written", "Key index", "Vector index"], rows)


def _sizes(results: Results) -> str:
    def cell(name: str, engine: str) -> str:
        time = duration(results.seconds(name, engine))
        time = _our_time(results, name) if engine == SYNCED else time
        return time and f"{time} / {size(results.added_rss(name, engine)) or '?'}"

    rows = (
        [name, _ENGINES[engine], *(cell(name + suffix, engine) for suffix in ("-2m", "-5m", ""))]
        for name in ("scattered", "stream")
        for engine in (SYNCED, PYLANCE)
    )
    return _table(["Workload", "Engine", "2M rows", "5M rows", "20M rows"], rows, labels=2)


def _limits(group: str, results: Results) -> str:
    rows = (
        [
            name,
            _our_time(results, name),
            size(results.added_rss(name, OURS)),
            size(results.median(name, OURS, lambda sample: sample.bytes_spilled)),
            size(results.bytes_written(name, OURS)),
        ]
        for name in sorted(_members(group))
    )
    return _table(["Workload", "Time", "Added RSS", "Spilled", "Written"], rows)


def _one_core(results: Results) -> str:
    rows = (
        [
            name,
            *(duration(results.seconds(name, engine)) for engine in (OURS, ONE_CORE)),
            times(results.speedup(name, OURS, ONE_CORE)),
        ]
        for name in _taking(ONE_CORE)
    )
    return _table(["Workload", "All cores", "One core", "Times as long"], rows)


def _long_feed(results: Results) -> str:
    samples = results.samples("long-feed", OURS)
    if not samples:
        return ""
    tenths = [median(runs) for runs in zip(*(sample.tenths for sample in samples), strict=True)]
    whole = median(sample.seconds for sample in samples)
    maintenance = median(sample.phases["maintenance"] for sample in samples)
    header = ["Tenth of the feed", *(str(tenth + 1) for tenth in range(len(tenths)))]
    return (
        _table(header, [["Median merge", *map(duration, tenths)]])
        + f"\n\nThe {samples[0].merges:,} merges took {duration(whole)} in all, of which"
        + f" maintenance took {duration(maintenance)}."
    )


def _against(baseline: str, group: str, results: Results) -> str:
    """Our runs of a group's workloads, below those of the workload that they are held to."""
    names = [name for name in _members(group) if name != baseline]
    if not any(results.samples(name, OURS) for name in names):
        return ""
    rows = (
        [
            name,
            _our_time(results, name),
            _our_slowdown(results, name, baseline),
            size(results.added_rss(name, OURS)),
        ]
        for name in [baseline, *names]
    )
    return _table(["Workload", "Time", f"Time against {baseline}", "Added RSS"], rows)


def _key_index(results: Results) -> str:
    rows = (
        [
            name,
            _our_speed(results, name),
            _our_time(results, name),
            duration(results.seconds(name, PYLANCE)),
            _our_slowdown(results, name, f"{name}-2m"),
        ]
        for name in _members("key-index")
    )
    header = ["Speed against pylance", OURS, PYLANCE, "Our time against 2M rows"]
    return _table(["Workload", *header], rows)


def _statements(results: Results) -> str:
    rows = (
        [
            name,
            _our_speed(results, name),
            _our_time(results, name),
            duration(results.seconds(name, PYLANCE)),
            *(_costs(results, name, engine) for engine in (SYNCED, PYLANCE)),
        ]
        for name in _members("statements")
        if PYLANCE in WORKLOADS[name].engines
    )
    header = ["Speed against pylance", OURS, PYLANCE, "Our RSS / written", "Its RSS / written"]
    pairs = (
        [
            name,
            baseline,
            _our_time(results, name),
            _our_time(results, baseline),
            _our_slowdown(results, name, baseline),
        ]
        for name, baseline in (("merge-sql", "merge-builder"), ("changes", "changes-2m"))
    )
    tables = [
        _table(["Workload", *header], rows),
        _table(["Workload", "Baseline", "Time", "Its time", "Times as long"], pairs, labels=2),
    ]
    return "\n\n".join(filter(None, tables))


def _floor(results: Results) -> str:
    rows = (
        [
            name,
            *(duration(results.phase(name, OURS, phase)) for phase in _PHASES),
            duration(results.seconds(name, OURS)),
            *(duration(results.phase(name, FLOOR, phase)) for phase in ("keys", "rows")),
            times(ratio(results.seconds(name, OURS), results.seconds(name, FLOOR))),
        ]
        for name in _taking(FLOOR)
    )
    phases = [phase.capitalize() for phase in _PHASES]
    floor = ["Floor: keys", "Floor: rows", "Call to floor"]
    return _table(["Workload", *phases, "Whole call", *floor], rows)


def _targets(results: Results) -> str:
    judged = [target for target in targets(results) if target.verdict != "not measured"]
    if not judged:
        return ""
    missed = [target for target in judged if target.verdict == "missed"]
    open_ = len(list(targets(results))) - len(judged)
    summary = f"{len(judged) - len(missed)} targets are met and {len(missed)} missed"
    summary += f"; {open_} are not measured." if open_ else "."
    rows = ([t.workload, t.figure, t.bound, t.show(t.measured)] for t in missed)
    table = _table(["Workload", "Missed", "Target", "Measured"], rows, labels=2)
    return f"{summary}\n\n{table}".strip()


_SECTIONS: dict[str, Callable[[Results], str]] = {
    "machine": _machine,
    "time": _time,
    "memory": _memory,
    "vector": _vector,
    "sizes": _sizes,
    "limits": partial(_limits, "limits"),
    "shapes": partial(_limits, "shapes"),
    "one-core": _one_core,
    "long-feed": _long_feed,
    "auto-feed": partial(_against, "long-feed", "auto-maintenance"),
    "stable-feed": partial(_against, "feed", "row-ids"),
    "key-index": _key_index,
    "scopes": partial(_against, "scoped-alone", "scopes"),
    "statements": _statements,
    "floor": _floor,
    "targets": _targets,
}
