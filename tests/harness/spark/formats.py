"""The jars and settings that give one session our SQL, Delta's and Iceberg's."""

from pathlib import Path

from harness.spark.distribution import Distribution, maven_jar

OURS = {
    "spark.sql.extensions": "io.lancemerge.spark.LanceMergeExtensions",
    "spark.sql.catalog.lance": "io.lancemerge.spark.LanceMergeCatalog",
    "spark.sql.catalog.lance.syncToDisk": "false",
}


def all_formats(spark: Distribution, folder: Path) -> dict[str, str]:
    """Settings under which the tables are lance.`path`, delta.`path` and those of `ice`."""
    extensions = [
        "io.delta.sql.DeltaSparkSessionExtension",
        OURS["spark.sql.extensions"],
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    ]
    if spark.version.startswith("3."):
        # There, the manual has ours named first.
        extensions[:2] = reversed(extensions[:2])
    return OURS | {
        "spark.sql.extensions": ",".join(extensions),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(folder / "iceberg"),
    }


def peer_jars(spark: Distribution) -> list[Path]:
    line = spark.version.rpartition(".")[0]
    if line == "3.5":
        build, delta, version = "3.5_2.12", "delta-spark_2.12", "3.3.2"
    else:
        build, delta, version = f"{line}_2.13", f"delta-spark_{line}_2.13", "4.4.1"
    return [
        maven_jar("io.delta", delta, version),
        maven_jar("io.delta", "delta-storage", version),
        maven_jar("org.apache.iceberg", f"iceberg-spark-runtime-{build}", "1.12.0"),
    ]
