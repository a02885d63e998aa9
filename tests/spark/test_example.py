"""The PySpark example, which is given the jars and no setting of ours."""

import re

from harness.checks import stored
from harness.spark.distribution import QUICK_JVM, TESTS

EXAMPLE = TESTS.parent / "examples/pyspark/orders.py"


def test_the_example_runs(spark, tmp_path):
    settings = {"spark.master": "local[2]", "spark.driver.extraJavaOptions": QUICK_JVM}

    log = spark.submit(EXAMPLE, tmp_path, settings, timeout=300)

    assert "Unpaid: [1, 3, 4]" in log
    assert "Updated and deleted: 1 1" in log
    assert "|  5|   new| 60.0|" in log
    assert "Refused: DuplicateKeyException" in log
    assert "Versions: [5, 4, 3, 2, 1]" in log
    assert stored(tmp_path / "orders.lance").to_pydict() == {
        "id": [1, 2, 4, 5],
        "status": ["paid", "paid", "new", "new"],
        "total": [20.0, 30.0, 12.5, 60.0],
    }


def test_the_manuals_code_is_from_the_example():
    page = (TESTS.parent / "docs/pyspark.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)

    assert blocks
    assert [block for block in blocks if block not in EXAMPLE.read_text()] == []
