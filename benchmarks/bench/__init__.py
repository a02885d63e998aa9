"""Measures lance-merge beside other engines. docs/performance.md describes the method."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


class BenchmarkError(Exception):
    """A failure whose message is all that the user needs."""
