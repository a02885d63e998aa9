"""Runs the stress scenarios and prints what each measured."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import s3
from harness.stress import faults, races, volume
from harness.stress.setting import Setting

ON_S3 = [races.shared_counters, races.same_new_keys, races.same_marker]
SHORT = [
    *ON_S3,
    races.indexed_counters,
    races.long_merge,
    faults.kills,
    faults.full_disk,
    volume.many_calls,
    volume.indexed_400_mb,
]
FULL = [*SHORT, volume.text_over_2_gib]


def main() -> int:
    by_name = {scenario.__name__: scenario for scenario in FULL}
    parser = argparse.ArgumentParser(prog="scripts/stress", description=__doc__)
    parser.add_argument("--full", action="store_true", help="use the full sizes")
    parser.add_argument("--s3", action="store_true", help="use the server of scripts/with-s3")
    parser.add_argument("--only", nargs="+", choices=by_name, default=[], help="scenarios to run")
    arguments = parser.parse_args()
    if arguments.s3 and s3.ENDPOINT_VARIABLE not in os.environ:
        parser.error("--s3 needs a server: run scripts/with-s3 scripts/stress --s3")
    if arguments.s3 and not {by_name[name] for name in arguments.only} <= set(ON_S3):
        parser.error(f"--s3 runs only {', '.join(scenario.__name__ for scenario in ON_S3)}")

    storage = s3.storage_options() if arguments.s3 else {}
    default = ON_S3 if arguments.s3 else FULL if arguments.full else SHORT
    outcomes = {"passed": 0, "failed": 0, "skipped": 0}
    for scenario in [by_name[name] for name in arguments.only] or default:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="lance-merge-stress-") as folder:
            try:
                figures = scenario(Setting(Path(folder), arguments.full, storage))
            except Exception:
                traceback.print_exc()
                figures = {"failed": "see the error above"}
        outcomes[next((word for word in outcomes if word in figures), "passed")] += 1
        report = ", ".join(f"{name}: {value}" for name, value in figures.items())
        print(f"{scenario.__name__} ({time.monotonic() - start:.0f} s): {report}", flush=True)
    print(", ".join(f"{count} {word}" for word, count in outcomes.items()))
    return 1 if outcomes["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
