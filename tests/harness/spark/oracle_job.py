"""The job of tests/spark/test_oracle.py: each statement runs on a Delta table and on ours.

It reads request.json, and adds a line to steps.jsonl for each statement.
"""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import lance
from pyspark.sql import DataFrame, SparkSession

from harness.spark.statements import Step, script

Outcome = dict[str, Any]

_AS_JSON = """to_json(struct(*), map(
    'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', 'timeZone', 'UTC',
    'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))"""


def rows_of(frame: DataFrame) -> list[str]:
    return sorted(row[0] for row in frame.selectExpr(_AS_JSON).collect())


def run(spark: SparkSession, kind: str, sql: str, table: str) -> Outcome:
    """The statement's error or its answer, and after a change the table's rows."""
    outcome: Outcome = {}
    start = time.monotonic()
    try:
        result = spark.sql(sql)
        if kind == "select":
            outcome["answer"] = rows_of(result)
        elif kind != "insert":
            outcome["answer"] = [row.asDict() for row in result.collect()]
    except Exception as error:
        outcome["error"] = str(error)[:1500]
    if kind != "select":
        outcome["rows"] = rows_of(spark.table(table))
    return outcome | {"seconds": time.monotonic() - start}


def differences(step: Step, delta: Outcome, ours: Outcome) -> list[str]:
    if ("error" in delta) != ("error" in ours):
        return ["only Delta failed" if "error" in delta else "only lance-merge failed"]
    # Delta does not count the rows of a DELETE that drops whole files unread.
    uncounted = step.kind == "delete" and delta.get("answer") == [{"num_affected_rows": -1}]
    compared = ("rows",) if uncounted else ("rows", "answer")
    return [f"other {name}" for name in compared if delta.get(name) != ours.get(name)]


def create(spark: SparkSession, name: str, rows: str, indexed: str | None) -> Path:
    path = Path(f"{name}.lance").absolute()
    spark.sql(f"CREATE TABLE lance.`{path}` AS {rows}")
    if indexed:
        lance.dataset(path).create_scalar_index(indexed, "BTREE")
    return path


def run_seed(spark: SparkSession, seed: int, pool: ThreadPoolExecutor) -> Iterator[Outcome]:
    plan = script(seed, collations=not spark.version.startswith("3."))
    for name in plan.steps[0].settings:
        spark.conf.unset(name)
    delta = f"delta.`{Path(f'{seed}.delta').absolute()}`"
    created = pool.submit(spark.sql, f"CREATE TABLE {delta} USING delta AS {plan.rows}")
    path = create(spark, str(seed), plan.rows, plan.indexed)
    created.result()
    rows = rows_of(spark.table(f"lance.`{path}`"))

    for number, step in enumerate(plan.steps):
        for name, value in step.settings.items():
            spark.conf.set(name, value)
        spark.sql(step.source).createOrReplaceTempView("changes")
        table = f"lance.`{path}`"
        running = pool.submit(run, spark, step.kind, step.for_delta(delta), delta)
        ours = run(spark, step.kind, step.for_lance(table), table)
        theirs = running.result()
        found = differences(step, theirs, ours)
        record = {"seed": seed, "step": number, "before": rows, "differences": found}
        record |= vars(step) | {"indexed": plan.indexed, "delta": theirs, "lance": ours}
        rows = theirs.get("rows", rows)
        if ours.get("rows", rows) != rows:
            # The remaining statements start from equal tables again.
            path = create(spark, f"{seed}-{number}", f"SELECT * FROM {delta}", plan.indexed)
        yield record | {"table": str(path), "after": rows}


def merge_across_formats(spark: SparkSession) -> list[list[int]]:
    """Our table is the source of Iceberg's MERGE, and Iceberg's table the source of ours."""
    ours = f"lance.`{create(spark, 'beside', 'SELECT id, 1L AS v FROM range(2)', None)}`"
    spark.sql("CREATE TABLE ice.db.t USING iceberg AS SELECT id, 10L AS v FROM range(1, 3)")
    for target, source in (("ice.db.t", ours), (ours, "ice.db.t")):
        spark.sql(
            f"MERGE INTO {target} t USING {source} s ON t.id = s.id"
            " WHEN MATCHED THEN UPDATE SET v = t.v + s.v WHEN NOT MATCHED THEN INSERT *"
        )
    return sorted(map(list, spark.table(ours).collect()))


def main() -> None:
    seeds = json.loads(Path("request.json").read_text())["seeds"]
    with (
        SparkSession.builder.getOrCreate() as spark,
        ThreadPoolExecutor(1) as pool,
        Path("steps.jsonl").open("w") as steps,
    ):
        spark.sparkContext.setLogLevel("OFF")
        spark.udf.register("shout", lambda text: text and f"{text.upper()}!", "string")
        for seed in seeds:
            for record in run_seed(spark, seed, pool):
                print(json.dumps(record), file=steps, flush=True)
        Path("beside.json").write_text(json.dumps(merge_across_formats(spark)))


if __name__ == "__main__":
    main()
