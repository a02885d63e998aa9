"""Processes die and disks fill. The table must stay whole."""

import random
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa

from harness.java import ADD, Call, Java, JavaError, Source, write_arrow
from harness.stress.setting import Figures, Setting, counters


def _noisy(count: int, value: int) -> pa.Table:
    """Counters with 64 bytes each that do not compress."""
    noise = pa.py_buffer(np.random.default_rng(0).bytes(64 * count))
    column = pa.Array.from_buffers(pa.binary(64), count, [None, noise])
    return counters(np.arange(count), value).append_column("noise", column)


def kills(setting: Setting) -> Figures:
    """Each JVM merges once, which shows that the last kill did no harm, and dies in its next."""
    size, rounds = 40_000, setting.size(4, 100)
    uri = setting.create(_noisy(size, 0))
    spills = setting.folder / "spills"
    spills.mkdir()
    source = Source("ONE_SHOT", [write_arrow(setting.folder / "kills.arrow", _noisy(size, 1))])
    calls: list[Call] = [*ADD, {"memoryLimit": 4 << 20}, {"tempDirectory": spills}]
    moments = random.Random(0)
    outcomes: Counter[str] = Counter()
    total = 0
    # Every other kill aims at the commit, which is short. The windows, in seconds, adapt to the
    # machine: they grow until some kills come too late.
    windows = {False: 0.1, True: 0.005}
    for turn in range(rounds):
        in_commit = turn % 2 == 1
        with Java() as java:
            table = java.table(uri)
            assert table.merge(source, calls)["bytesSpilled"] > 0
            total += 1
            delay = moments.uniform(0, windows[in_commit])
            killer = threading.Timer(delay, java.process.kill)
            if not in_commit:
                killer.start()
            returned = False
            with suppress(EOFError, BrokenPipeError):
                table.merge(source, calls, before_commit=killer.start if in_commit else None)
                returned = True
            killer.join()
        windows[in_commit] *= 0.7 if returned else 1.05
        rows = setting.read(uri)
        committed = rows["v"][0].as_py() == total + 1
        total += committed
        assert committed or not returned, "a merge that returned was lost"
        assert rows == _noisy(size, total), "the table is neither the old version nor the new"
        assert not list(spills.iterdir()), "a temp file was left"
        outcomes["too late" if returned else "new version" if committed else "old version"] += 1
    return {"kills": rounds, **outcomes}


def full_disk(setting: Setting) -> Figures:
    """The disk is a small tmpfs in a mount namespace that only the JVM sees."""
    disk = setting.folder / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(disk)]
    if subprocess.run(["env", *launcher, "true"], capture_output=True, check=False).returncode:
        return {"skipped": "this system does not allow a private mount"}

    small = _noisy(100, 1)
    large = Source("ONE_SHOT", [write_arrow(setting.folder / "large.arrow", _noisy(200_000, 1))])
    spill_there: list[Call] = [*ADD, {"memoryLimit": 1 << 20}, {"tempDirectory": disk}]
    figures: Figures = {}
    with Java(launcher=launcher) as java:
        for name, folder, calls in (("table", disk, ADD), ("temp", setting.folder, spill_there)):
            table = java.table(folder / "full.lance").create(small.schema)
            table.insert(small)
            try:
                table.merge(large, calls)
            except JavaError as error:
                failure = error
            else:
                raise AssertionError("the merge did not notice the full disk")
            assert failure.kind == "ResourceLimitException", failure
            assert "space" in str(failure).splitlines()[0], failure
            assert table.scan() == small
            # This fits only if the failed call gave its space back.
            assert java.table(disk / f"{name}.lance").create(small.schema).insert(_noisy(20_000, 0))
            assert table.merge(small, ADD)["numUpdatedRows"] == 100
            figures[f"full {name} disk"] = failure.kind
    return figures
