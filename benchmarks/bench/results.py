"""The measurements, kept in a JSON file so that partial runs add up."""

import json
import platform
import re
import statistics
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

from bench import CORES, BenchmarkError
from bench.worker import JAVA


@dataclass
class Sample:
    """One run of one engine on one workload."""

    # When the command began. Samples that share it were interleaved.
    started: str
    seconds: float
    merges: int
    bytes_written: int
    added_rss: int | None = None
    bytes_spilled: int | None = None
    rows_scanned: int | None = None
    # Seconds by phase.
    phases: dict[str, float] = field(default_factory=dict)
    # The share of the rows that each column's index covers after the run.
    coverage: dict[str, float] = field(default_factory=dict)
    # The median seconds per merge in each tenth of a feed.
    tenths: list[float] = field(default_factory=list)


class Results:
    def __init__(self, path: Path, scale: float) -> None:
        self.path = path
        self.scale = scale
        stored = json.loads(path.read_text()) if path.exists() else {}
        if stored.get("scale", scale) != scale:
            raise BenchmarkError(f"{path} holds scale {stored['scale']:g}, not {scale:g}")
        self.machine: str = stored.get("machine", "")
        self._samples: dict[str, list[Sample]] = {
            name: [Sample(**sample) for sample in samples]
            for name, samples in stored.get("samples", {}).items()
        }

    def samples(self, workload: str, engine: str) -> list[Sample]:
        return self._samples.get(f"{workload}/{engine}", [])

    def median(
        self, workload: str, engine: str, figure: Callable[[Sample], float | None]
    ) -> float | None:
        values = [v for v in map(figure, self.samples(workload, engine)) if v is not None]
        return statistics.median(values) if values else None

    def seconds(self, workload: str, engine: str) -> float | None:
        return self.median(workload, engine, lambda sample: sample.seconds)

    def added_rss(self, workload: str, engine: str) -> float | None:
        return self.median(workload, engine, lambda sample: sample.added_rss)

    def bytes_written(self, workload: str, engine: str) -> float | None:
        return self.median(workload, engine, lambda sample: sample.bytes_written)

    def phase(self, workload: str, engine: str, name: str) -> float | None:
        return self.median(workload, engine, lambda sample: sample.phases.get(name))

    def coverage(self, workload: str, engine: str, column: str) -> float | None:
        return self.median(workload, engine, lambda sample: sample.coverage.get(column, 0))

    def speedup(self, workload: str, engine: str, peer: str) -> float | None:
        return ratio(self.seconds(workload, peer), self.seconds(workload, engine))

    def slowdown(self, workload: str, baseline: str, engine: str) -> float | None:
        return ratio(self.seconds(workload, engine), self.seconds(baseline, engine))

    def days(self, workload: str, engines: Iterable[str]) -> set[str]:
        return {s.started[:10] for engine in engines for s in self.samples(workload, engine)}

    def add(self, workload: str, engine: str, sample: Sample, *, append: bool) -> None:
        """Saves a sample. Unless appending, it drops the pair's samples from earlier commands."""
        kept = [s for s in self.samples(workload, engine) if append or s.started == sample.started]
        self._samples[f"{workload}/{engine}"] = [*kept, sample]
        series = ",\n".join(
            f'  "{name}": [\n' + ",\n".join(f"    {_line(s)}" for s in samples) + "\n  ]"
            for name, samples in sorted(self._samples.items())
        )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        head = f'"scale": {self.scale:g}, "machine": {json.dumps(self.machine)}'
        draft.write_text(f'{{{head}, "samples": {{\n{series}\n}}}}\n')
        draft.replace(self.path)


def ratio(dividend: float | None, divisor: float | None) -> float | None:
    return dividend / divisor if dividend is not None and divisor else None


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    java = subprocess.run([JAVA, "--version"], capture_output=True, text=True, check=True)
    return (
        f"{CORES} cores of {models[0] if models else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB of memory, Linux, "
        f"Java {java.stdout.split()[1]}, pylance {version('pylance')}, "
        f"DuckDB {version('duckdb')}, delta-rs {version('deltalake')}"
    )


def _line(sample: Sample) -> str:
    """The sample as JSON, without empty fields or digits below a microsecond."""
    fields = {k: value for k, value in asdict(sample).items() if value not in (None, {}, [])}
    return json.dumps(json.loads(json.dumps(fields), parse_float=lambda n: round(float(n), 6)))
