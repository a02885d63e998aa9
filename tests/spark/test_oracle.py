"""Random statements must do to our table what they do to a Delta table in the same session.

SPARK_SEEDS gives the first and the last seed. Each makes a table and 13 statements.
"""

import json
import os
from types import SimpleNamespace

import pytest
from harness.checks import validated
from harness.spark.distribution import QUICK_JVM, TESTS
from harness.spark.formats import all_formats, peer_jars

FIRST, LAST = map(int, os.environ.get("SPARK_SEEDS", "0 1").split())
LEAN = {
    "spark.master": "local[2]",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": 200,
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.databricks.delta.snapshotPartitions": 1,
    "spark.databricks.delta.properties.defaults.checkpointInterval": 1000,
    "spark.databricks.delta.allFilesInCrc.verificationMode.forceOnNonUTC.enabled": "false",
    "spark.databricks.delta.merge.materializeSource": "none",
    # A task for each file. Behind a Python UDF, Delta otherwise rewrites the wrong one of them.
    "spark.sql.files.openCostInBytes": "1g",
    # Without statistics, it is Spark that decides on each of Delta's rows.
    "spark.databricks.delta.stats.collect": "false",
    "spark.databricks.delta.stats.skipping": "false",
    "spark.sql.parquet.filterPushdown": "false",
}


@pytest.fixture(scope="module")
def job(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oracle")
    seeds = list(range(FIRST, LAST + 1))
    (folder / "request.json").write_text(json.dumps({"seeds": seeds}))
    script, settings = TESTS / "harness/spark/oracle_job.py", all_formats(spark, folder) | LEAN
    spark.submit(script, folder, settings, peer_jars(spark), timeout=300 + 120 * len(seeds))
    steps = [json.loads(line) for line in (folder / "steps.jsonl").read_text().splitlines()]
    return SimpleNamespace(folder=folder, steps=steps)


def describe(step):
    lines = [f"Seed {step['seed']}, step {step['step']}: {', '.join(step['differences'])}"]
    lines += [step["sql"], str(step["settings"])]
    for name, other in (("delta", "lance"), ("lance", "delta")):
        lines.append(f"{name}: {step[name].get('error', step[name].get('answer'))}")
        own = set(step[name].get("rows", ())) - set(step[other].get("rows", ()))
        lines += (f"  only here: {row}" for row in sorted(own)[:4])
    return "\n".join(lines)


def test_both_give_the_same_rows_and_counts_or_both_fail(job):
    wrong = [describe(step) for step in job.steps if step["differences"]]

    if wrong:
        heading = f"{len(wrong)} of {len(job.steps)} differ. See {job.folder / 'steps.jsonl'}"
        pytest.fail("\n\n".join([heading, *wrong]), pytrace=False)


def test_most_statements_succeed_and_many_change_rows(job):
    failed = [step for step in job.steps if "error" in step["delta"]]
    changing = [step for step in job.steps if step["after"] != step["before"]]

    assert len(failed) < len(job.steps) / 2
    assert len(changing) > len(job.steps) / 5


def test_pylance_finds_valid_tables_with_deltas_rows(job):
    columns = ["id", "i", "n", "w", "b", "l"]
    for last in {step["seed"]: step for step in job.steps}.values():
        found = validated(last["table"]).to_table(columns).to_pylist()
        expected = [
            {name: row.get(name) for name in columns} for row in map(json.loads, last["after"])
        ]

        assert sorted(found, key=str) == sorted(expected, key=str)


def test_icebergs_merge_and_ours_take_each_others_tables_as_sources(job):
    assert json.loads((job.folder / "beside.json").read_text()) == [[0, 2], [1, 12], [2, 10]]
