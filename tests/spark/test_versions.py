"""The module's JUnit tests, with the jars as built and a distribution's own Spark and Arrow."""

import os
import subprocess

from harness.spark import distribution


def test_the_junit_tests_pass(spark):
    path = [spark.home / "jars/*", *spark.job_jars(), *distribution.junit_libraries()]
    path.append(distribution.BUILD / "test-classes")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", os.pathsep.join(map(str, path))]
    for package in ("java.nio", "sun.nio.ch", "sun.util.calendar"):
        command.append(f"--add-opens=java.base/{package}=ALL-UNNAMED")
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--fail-if-no-tests"]
    command += ["--select-package=io.lancemerge.spark", "--details=summary", "--disable-banner"]
    if spark.version.startswith("3."):
        # The case reader needs a newer Arrow, and the examples are compiled for Spark 4's streams.
        command.append("--exclude-classname=.*(Cases|Examples)Test")

    done = subprocess.run(
        command,
        cwd=distribution.BUILD,
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
        timeout=600,
        check=False,
    )

    assert done.returncode == 0
