"""Runs seeds of the model test. Prints the steps of each that fails, and then a tally."""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

from harness.model.run import Tally
from harness.model.seeds import run_share


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/model-test", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, nargs="?", help="the last seed, if there are several")
    parser.add_argument("--processes", type=int, default=1, help="each has its own JVM")
    parser.add_argument("--verbose", action="store_true", help="print seeds that pass too")
    parser.add_argument("--keep", type=Path, help="a folder in which the tables stay")
    arguments = parser.parse_args()
    last = arguments.first if arguments.last is None else arguments.last
    seeds = range(arguments.first, last + 1)
    if not seeds or arguments.processes < 1:
        parser.error("there must be at least one seed and one process")
    keep = arguments.keep and arguments.keep.resolve()
    if keep:
        keep.mkdir(parents=True, exist_ok=True)

    start = time.monotonic()
    shares = [seeds[number :: arguments.processes] for number in range(arguments.processes)]
    run = partial(run_share, verbose=arguments.verbose or len(seeds) == 1, keep=keep)
    # Lance's threads do not survive a fork.
    with ProcessPoolExecutor(len(shares), multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(run, shares))
    tally = sum((tally for tally, _ in results), Tally())
    failed = sorted(seed for _, some in results for seed in some)
    for heading, entries in groupby(sorted(tally), key=lambda entry: entry[0]):
        print(f"{heading}:", *(f"{tally[entry]:7} {entry[1]}" for entry in entries), sep="\n")
    print(f"{len(seeds)} seeds in {time.monotonic() - start:.0f} s; failed: {failed or 'none'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
