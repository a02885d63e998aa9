"""A Spark distribution from PyPI's pyspark, installed at its first use."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

TESTS = Path(__file__).parents[2]
BUILD = TESTS.parent / "java/spark/target"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lance-merge"
LATEST = "4.1.4"
# Flags for JVMs that end before the optimizing compiler would pay.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"


def maven_jar(group: str, artifact: str, version: str) -> Path:
    jar = CACHE / f"jars/{artifact}-{version}.jar"
    if not jar.exists():
        command = ["mvn", "--batch-mode", "--quiet", "--non-recursive", "dependency:copy"]
        command += [f"-Dartifact={group}:{artifact}:{version}", f"-DoutputDirectory={jar.parent}"]
        subprocess.run(command, cwd=TESTS.parent, check=True)
    return jar


def junit_libraries() -> list[Path]:
    """The core's jar, and all that the module's JUnit tests need but Spark."""
    listing = BUILD / "classpath.txt"
    if not listing.exists():
        raise FileNotFoundError(f"{listing} is missing: run `mvn -DskipTests package` first")
    return [Path(jar) for jar in listing.read_text().split(os.pathsep)]


class Distribution:
    def __init__(self, version: str) -> None:
        self.version = version
        self.home = CACHE / f"pyspark-{version}/pyspark"
        if not self.home.exists():
            command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            command += ["--no-compile", f"--target={self.home.parent}", f"pyspark=={version}"]
            subprocess.run(command, check=True)

    def job_jars(self) -> list[Path]:
        """What docs/spark.md tells a user to pass."""
        [core] = (jar for jar in junit_libraries() if jar.parents[1].name == "core")
        module = BUILD / core.name.replace("lance-merge", "lance-merge-spark_2.13")
        arrow = "12.0.1" if self.version.startswith("3.") else "18.1.0"
        return [module, core, maven_jar("org.apache.arrow", "arrow-c-data", arrow)]

    def submit(
        self,
        script: Path,
        folder: Path,
        settings: Mapping[str, object],
        jars: Sequence[Path] = (),
        timeout: float | None = None,
        expected_status: int = 0,
    ) -> str:
        """Runs a script in a folder, which also gets all logs, and returns the driver's log."""
        # Workers write below Spark's home, so each job gets a home of its own.
        home = folder / "spark"
        home.mkdir()
        for name in ("bin", "jars", "python"):
            (home / name).symlink_to(self.home / name)
        environment = os.environ | {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder / "scratch"),
            "SPARK_SCALA_VERSION": "2.12" if self.version.startswith("3.") else "2.13",
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": str(TESTS),
        }
        command = [str(home / "bin/spark-submit")]
        command += ["--jars", ",".join(map(str, [*self.job_jars(), *jars]))]
        for name, value in {"spark.ui.enabled": "false", **settings}.items():
            command += ["--conf", f"{name}={value}"]
        log = folder / "driver.log"
        with log.open("w") as output:
            status = subprocess.run(
                [*command, str(script)],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=output,
                timeout=timeout,
                check=False,
            ).returncode
        if status != expected_status:
            raise RuntimeError(f"spark-submit gave {status}:\n{log.read_text()[-20_000:]}")
        return log.read_text()
