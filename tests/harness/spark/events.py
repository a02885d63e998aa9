"""Reads Spark's event log, which holds all that its UI shows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def event_log(folder: Path) -> dict[str, str]:
    """Settings that make a job write its events below its folder."""
    (folder / "events").mkdir()
    return {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.eventLog.dir": str(folder / "events"),
    }


class Events:
    """A label is what a job gave to `setJobDescription`, or Spark's description of a batch."""

    def __init__(self, folder: Path) -> None:
        [log] = (folder / "events").glob("[!.]*")
        self.text = log.read_text(errors="replace")
        self._by_kind: dict[str, list[Event]] = defaultdict(list)
        # A killed driver may leave half a line.
        for line in self.text.split("\n")[:-1]:
            event = json.loads(line)
            self._by_kind[event["Event"].rpartition("SparkListener")[2]].append(event)

    def of(self, kind: str) -> list[Event]:
        return self._by_kind[kind]

    def metrics(self, label: str) -> Counter[str]:
        """The SQL metrics of the labelled queries, summed by name."""
        queries = {
            start["executionId"]
            for start in self.of("SQLExecutionStart")
            if start["description"].strip() == label
        }
        names = {
            metric["accumulatorId"]: metric["name"]
            for event in self.of("SQLExecutionStart") + self.of("SQLAdaptiveExecutionUpdate")
            if event["executionId"] in queries
            for metric in _metrics(event["sparkPlanInfo"])
        }
        # The driver reports a metric's value, and a task what it has added.
        values: Counter[int] = Counter()
        for task in self.of("TaskEnd"):
            for added in task["Task Info"]["Accumulables"]:
                if added["ID"] in names and task["Task End Reason"]["Reason"] == "Success":
                    values[added["ID"]] += int(added["Update"])
        for event in self.of("DriverAccumUpdates"):
            for accumulator, value in event["accumUpdates"]:
                values[accumulator] = value
        totals: Counter[str] = Counter()
        for accumulator in names.keys() & values.keys():
            totals[names[accumulator]] += values[accumulator]
        return totals

    def tasks(self, label: str) -> list[Event]:
        """The ends of all attempts at the labelled jobs' tasks."""
        stages = {
            stage
            for job in self.of("JobStart")
            if job["Properties"].get("spark.job.description", "").strip() == label
            for stage in job["Stage IDs"]
        }
        return [task for task in self.of("TaskEnd") if task["Stage ID"] in stages]


def _metrics(plan: Event) -> Iterator[Event]:
    yield from plan["metrics"]
    for child in plan["children"]:
        yield from _metrics(child)
