"""The job of tests/spark/test_catalog.py. It reads request.json and writes report.json."""

import json
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    rows, pause = request["rows"], 1000 * request["pauseSeconds"]
    with SparkSession.builder.getOrCreate() as spark:
        spark.sql("CREATE TABLE rest.shop.ours (id BIGINT, v BIGINT)")
        # The one task has opened the table and begun a file when it reaches this row.
        sleep = f"IF(id = {rows - 1}, reflect('java.lang.Thread', 'sleep', {pause}L), '')"
        spark.sql(
            f"INSERT INTO rest.shop.ours SELECT id, IF({sleep} = 'never', -1, 0)"
            f" FROM range(0, {rows}, 1, 1)"
        )
        spark.sql(
            "MERGE INTO rest.shop.ours t USING rest.shop.theirs s ON t.id = s.id"
            " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )
        spark.sql("DELETE FROM rest.shop.theirs WHERE id < 0")
        tables = spark.sql("SHOW TABLES IN rest.shop").collect()
        report: dict[str, object] = {"tables": sorted(table.tableName for table in tables)}
        try:
            spark.table("rest.shop.none")
        except AnalysisException as error:
            report["missing"] = str(error)
        Path("report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main()
