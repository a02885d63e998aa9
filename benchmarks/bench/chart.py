"""Draws the chart of the performance page."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench import units
from bench.results import Results
from bench.workloads import OURS, PYLANCE, SYNCED, WORKLOADS


def draw(results: Results, workloads: list[str], path: Path) -> bool:
    """Draws our speed against pylance's, and returns whether there was anything to draw."""
    speeds = {
        name: (synced, unsynced)
        for name in workloads
        if (synced := results.speedup(name, SYNCED, PYLANCE))
        and (unsynced := results.speedup(name, OURS, PYLANCE))
    }
    if not speeds:
        return False
    names, values = list(speeds), [value for both in speeds.values() for value in both]
    goals = [WORKLOADS[name].target or 1 for name in names]

    figure = Figure(figsize=(8, 1.3 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    # Bars start at pylance's speed, so that a slower result points left.
    bars = [value - 1 for value in values[::2]]
    axes.barh(names, bars, left=1, height=0.6, color="#2a78b5", label="defaults")
    axes.scatter(values[1::2], names, s=14, color="black", label="without sync", zorder=4)
    axes.scatter(goals, names, marker="|", s=250, color="#e08a00", label="its target", zorder=3)
    axes.axvline(1, color="black", linewidth=1, label="pylance, tuned")
    for row, (name, both) in enumerate(speeds.items()):
        ours, theirs = (units.duration(results.seconds(name, e)) for e in (SYNCED, PYLANCE))
        label = f"{units.times(both[0])}  ({ours} against {theirs})"
        axes.text(max(*both, goals[row]) * 1.08, row, label, va="center", fontsize=9)

    axes.set_xscale("log")
    low, high = min(*values, 1) * 0.9, max(values + goals) * 6
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low < tick < high]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_xlim(low, high)
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.set_xlabel("Speed of lance-merge as a multiple of pylance's (logarithmic)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    # With a fixed salt and no date, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "lance-merge", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return True
