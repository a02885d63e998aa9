"""The command line."""

import argparse
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from bench import CHECKOUT, CORES, BenchmarkError, report
from bench.measure import Bench
from bench.results import Results, describe_machine
from bench.targets import targets
from bench.worker import JAVA_ENGINES, RUNNER
from bench.workloads import WORKLOADS, Workload

_STEPS = ("build", "prepare", "measure", "report")
_GROUPS = list(dict.fromkeys(workload.group for workload in WORKLOADS.values()))
_ENGINES = list(dict.fromkeys(e for workload in WORKLOADS.values() for e in workload.engines))
_RESULTS = CHECKOUT / "benchmarks/results.json"
_PAGE = CHECKOUT / "docs/performance.md"

Plan = list[tuple[Workload, list[str]]]


def _arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description="Measures lance-merge beside pylance, DuckDB and delta-rs.",
        epilog=f"Workloads: {', '.join(WORKLOADS)}. Groups: {', '.join(_GROUPS)}."
        f" Engines: {', '.join(_ENGINES)}.",
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"any of {', '.join(_STEPS)} (default: all)")
    add("-w", "--workloads", metavar="A,B", help="workloads or groups (default: all)")
    add("-e", "--engines", metavar="A,B", help="engines (default: all)")
    add("-n", "--runs", type=int, default=5, help="runs of each engine (default: 5)")
    add("--scale", type=float, default=1, help="multiplies the sizes; 0.001 is a smoke test")
    add("--append", action="store_true", help="add to the earlier runs instead of replacing them")
    add("--keep-workers", action="store_true", help="save start-up time by skipping most RSS")
    add("--library", type=Path, metavar="FILE", help="a native library to use instead of the jar's")
    add("--results", type=Path, metavar="FILE", help="(default: benchmarks/results.json)")
    add("--data", type=Path, metavar="DIR", default=cache / "lance-merge/benchmark", help="cache")
    arguments = parser.parse_intermixed_args()

    def known(names: list[str], choices: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in choices]:
            parser.error(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return names or choices

    def listed(names: str | None) -> list[str]:
        return names.split(",") if names else []

    arguments.steps = known(arguments.steps, list(_STEPS))
    arguments.workloads = known(listed(arguments.workloads), [*WORKLOADS, *_GROUPS])
    arguments.engines = known(listed(arguments.engines), _ENGINES)
    if not arguments.scale >= 0.001:
        parser.error("--scale must be at least 0.001")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.library and not arguments.library.is_file():
        parser.error(f"there is no file {arguments.library}")
    # Figures of another scale stay out of the checkout.
    elsewhere = arguments.data / f"results-{arguments.scale:g}.json"
    arguments.results = arguments.results or (_RESULTS if arguments.scale == 1 else elsewhere)
    return arguments


def _build(library: Path | None) -> None:
    native = [f"-Dnative.directory={library.parent}"] if library else []
    module = ["--projects", str(RUNNER.relative_to(CHECKOUT)), "--also-make"]
    skipped = ["-Dmaven.test.skip", "-Dmaven.javadoc.skip"]
    command = ["mvn", "--batch-mode", "--quiet", *skipped, *native, *module, "package"]
    if subprocess.run(command, cwd=CHECKOUT, check=False).returncode != 0:
        raise BenchmarkError("Maven could not build the Java runner")


def _measure(bench: Bench, plan: Plan) -> None:
    failures = []
    with closing(bench):
        for workload, engines in plan:
            try:
                bench.measure(workload, engines)
            except BenchmarkError as error:
                failures.append(f"{workload.name}: {error}")
                print(failures[-1], file=sys.stderr)
                bench.close()
    if failures:
        raise BenchmarkError("\n  ".join(["These workloads failed:", *failures]))


def _print_targets(results: Results, plan: Plan) -> None:
    selected = {workload.name for workload, _ in plan}
    print("\nTargets" + ("" if results.scale == 1 else " (set for scale 1, so only a rehearsal)"))
    for target in targets(results):
        if target.workload in selected:
            print(
                f"{target.verdict:13} {target.workload:23} {target.figure:36}"
                f" {target.show(target.measured):>9}  {target.bound}"
            )


def main() -> None:
    arguments = _arguments()
    # For generating and checking tables. Workers do not inherit it.
    os.environ["LANCE_CPU_THREADS"] = str(CORES)
    plan = [
        (workload, engines)
        for workload in WORKLOADS.values()
        if {workload.name, workload.group} & set(arguments.workloads)
        and (engines := [engine for engine in workload.engines if engine in arguments.engines])
    ]
    if not plan:
        raise BenchmarkError("None of those engines takes part in those workloads")
    results = Results(arguments.results, arguments.scale)
    library = arguments.library and arguments.library.resolve()
    bench = Bench(
        data=arguments.data.resolve(),
        results=results,
        library=library,
        runs=arguments.runs,
        append=arguments.append,
        keep_workers=arguments.keep_workers,
    )

    if "build" in arguments.steps and set(JAVA_ENGINES) & set(arguments.engines):
        _build(library)
    if {"prepare", "measure"} & set(arguments.steps):
        for workload, engines in plan:
            bench.prepare(workload, engines)
    if "measure" in arguments.steps:
        results.machine = describe_machine()
        _measure(bench, plan)
    if {"measure", "report"} & set(arguments.steps):
        _print_targets(results, plan)
    if "report" in arguments.steps:
        page = _PAGE if results.path.resolve() == _RESULTS else results.path.with_suffix(".md")
        report.write(results, _PAGE, page)
        print(f"\nWrote {page}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"benchmarks/run: {error}")
