"""Starts an engine in a process of its own, sends it jobs and watches its memory."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from bench import CHECKOUT, CORES, BenchmarkError
from bench.protocol import Job, Timing
from bench.workloads import FLOOR, ONE_CORE, OURS, PYLANCE, SYNCED

RUNNER = CHECKOUT / "benchmarks/runner"
JAVA = f"{os.environ['JAVA_HOME']}/bin/java" if "JAVA_HOME" in os.environ else "java"
JAVA_ENGINES = (OURS, SYNCED, ONE_CORE)


class Worker:
    def __init__(self, engine: str, library: Path | None) -> None:
        self.engine = engine
        # Allocators keep freed memory, so only a process's first real run shows what a call needs.
        self.fresh = True
        self._process = subprocess.Popen(
            _command(engine, library),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(engine),
            text=True,
        )

    def send(self, job: Job) -> Timing:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        print(json.dumps(job), file=requests, flush=True)
        reply = replies.readline()
        if not reply:
            raise BenchmarkError(f"{self.engine} ended with status {self._process.wait()}")
        timing: Timing = json.loads(reply)
        return timing

    def send_watched(self, job: Job) -> tuple[Timing, int]:
        """Also returns the bytes by which the peak RSS during the job passed the RSS before it."""
        # Writing 5 resets the kernel's high-water mark.
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")
        before = self._status("VmRSS")
        timing = self.send(job)
        return timing, max(self._status("VmHWM") - before, 0)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _status(self, name: str) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(rf"{name}:\s+(\d+) kB", status)[0]) * 1024


def create_index(table: Path, keys: list[str], library: Path | None) -> None:
    """Has lance-merge index a table, in a process that no run is measured in."""
    command = [*_command(OURS, library), "--index", str(table), *keys]
    if subprocess.run(command, env=_environment(OURS), check=False).returncode != 0:
        raise BenchmarkError(f"{OURS} could not index {table.name}")


def _environment(engine: str) -> dict[str, str]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LANCE_")}
    if engine in (PYLANCE, FLOOR):
        environment["LANCE_CPU_THREADS"] = str(CORES)
    return environment


def _command(engine: str, library: Path | None) -> list[str]:
    if engine not in JAVA_ENGINES:
        return [sys.executable, "-m", "bench.peers", engine]
    if not (RUNNER / "target/lib").is_dir():
        raise BenchmarkError("The Java runner is not built. Run `benchmarks/run build` first.")
    core = min(os.sched_getaffinity(0))
    return [
        *(["taskset", "--cpu-list", str(core)] if engine == ONE_CORE else []),
        JAVA,
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "--enable-native-access=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *([f"-Dlancemerge.library.path={library}"] if library else []),
        "-classpath",
        f"{RUNNER}/target/classes:{RUNNER}/target/lib/*",
        "io.lancemerge.benchmark.Runner",
        *(["--sync"] if engine == SYNCED else []),
    ]
