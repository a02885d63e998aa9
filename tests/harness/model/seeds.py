"""Runs many seeds, whatever becomes of each."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Timer

from harness.java import Java
from harness.model.run import Outcome, Run, Tally

_MEMORY_FOLDER = Path("/dev/shm")
_HUNG_SECONDS = 300
_PROGRESS_SEEDS = 250


def run_share(seeds: range, *, verbose: bool, keep: Path | None) -> tuple[Tally, list[int]]:
    """Returns the tally, and the seeds that failed."""
    tally = Tally()
    failed = []
    for done, outcome in enumerate(outcomes(seeds, keep), 1):
        tally += outcome.tally
        if outcome.failure:
            failed.append(outcome.seed)
        if outcome.failure or verbose:
            print(f"{outcome}\n", end="", flush=True)
        if done % _PROGRESS_SEEDS == 0:
            print(f"at seed {outcome.seed}: {len(failed)} of {done} failed", file=sys.stderr)
    return tally, failed


def outcomes(seeds: Sequence[int], keep: Path | None = None) -> Iterator[Outcome]:
    """Uses one JVM, and another if a seed ends it. With `keep`, the files stay in that folder."""
    remaining = list(reversed(seeds))
    while remaining:
        with Java() as java:
            while remaining and java.process.poll() is None:
                yield _run(java, remaining.pop(), keep)


def _run(java: Java, seed: int, keep: Path | None) -> Outcome:
    parent = keep or (_MEMORY_FOLDER if _MEMORY_FOLDER.is_dir() else None)
    prefix = f"lance-merge-seed-{seed}-"
    watchdog = Timer(_HUNG_SECONDS, java.process.kill)
    watchdog.start()
    try:
        if keep:
            return Run(java, seed, Path(tempfile.mkdtemp(prefix=prefix, dir=parent))).run()
        with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder:
            return Run(java, seed, Path(folder)).run()
    finally:
        watchdog.cancel()
