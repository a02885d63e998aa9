"""The Java API, reached through the driver in java/conformance."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

BUILD = Path(__file__).parents[2] / "java/conformance/target"

Call = str | Mapping[str, object]
"""A builder's method: its name, or a map from the name to its arguments."""

UPSERT: list[Call] = ["whenMatchedUpdateAll", "whenNotMatchedInsertAll"]
ADD: list[Call] = [{"whenMatchedUpdate": {"v": "target.v + source.v"}}, "whenNotMatchedInsertAll"]


class JavaError(Exception):
    """An exception from Java. Its text is the whole stack trace, causes included."""

    def __init__(self, kind: str, trace: str) -> None:
        super().__init__(trace)
        self.kind = kind


@dataclass(frozen=True)
class Source:
    """A constant of Java's SourceKind, the paths that it reads, and calls such as `filter`.

    Without a kind, the rows of a Lance table pass through Java's maps.
    """

    kind: str | None
    paths: Sequence[str | Path]
    steps: Sequence[Call] = ()


def write_arrow(path: Path, rows: pa.Table, batch_rows: int = 8192) -> Path:
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=batch_rows)
    return path


class Java:
    """One JVM, which serves one request at a time.

    With `own_threads`, each request runs on a new thread, which has ended when the reply comes.
    """

    def __init__(
        self, flags: Sequence[str] = (), launcher: Sequence[str] = (), *, own_threads: bool = False
    ) -> None:
        self._own_threads = own_threads
        dependencies = BUILD / "classpath.txt"
        if not dependencies.exists():
            raise FileNotFoundError(f"{dependencies} is missing: run `mvn test-compile` first")
        self._scratch = tempfile.TemporaryDirectory(prefix="lance-merge-java-")
        self.scratch = Path(self._scratch.name)
        self.process = subprocess.Popen(
            [
                *launcher,
                "java",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                f"-Djava.io.tmpdir={self.scratch}",
                *flags,
                f"--class-path={BUILD / 'test-classes'}:{dependencies.read_text()}",
                "io.lancemerge.conformance.driver.Driver",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self.process.communicate()
        self._scratch.cleanup()

    def table(
        self,
        uri: str | Path,
        storage: Mapping[str, str] | None = None,
        *,
        sync: bool = True,
        auto_maintenance: bool = False,
    ) -> "Table":
        """A handle that opens the table at its first use and then keeps it open."""
        return Table(self, str(uri), storage or {}, sync, auto_maintenance)

    def request(self, op: str, paused: Callable[[], object] | None = None, **fields: object) -> Any:
        request = {"op": op, "ownThread": self._own_threads, **fields}
        reply = self._exchange(json.dumps(request, default=str))
        if paused and "paused" in reply:
            try:
                paused()
            finally:
                reply = self._exchange("")
        if "error" in reply:
            raise JavaError(reply["error"], reply["trace"])
        return reply["result"]

    def _exchange(self, line: str) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply.endswith("\n"):
            raise EOFError(f"the JVM ended with status {self.process.wait()}")
        return json.loads(reply)


@dataclass(frozen=True)
class Table:
    """A LanceTable. Results are dictionaries whose keys are the Java accessors' names."""

    java: Java
    uri: str
    storage: Mapping[str, str]
    sync: bool = True
    auto_maintenance: bool = False

    def create(self, schema: pa.Schema) -> Self:
        file = write_arrow(self.java.scratch / "schema.arrow", schema.empty_table())
        self.request("create", file=file)
        return self

    def merge(
        self,
        source: Source | pa.Table,
        calls: Sequence[Call] = UPSERT,
        on: Sequence[str] = ("id",),
        before_commit: Callable[[], object] | None = None,
    ) -> Any:
        return self.request(
            "merge",
            source=self._source(source),
            calls=calls,
            keys=on,
            pauseAt="COMMIT" if before_commit else None,
            paused=before_commit,
        )

    def dry_run(
        self, source: Source | pa.Table, calls: Sequence[Call] = UPSERT, on: Sequence[str] = ("id",)
    ) -> Any:
        return self.request("dryRun", source=self._source(source), calls=calls, keys=on)

    def explain(
        self, source: Source | pa.Table, calls: Sequence[Call] = UPSERT, on: Sequence[str] = ("id",)
    ) -> Any:
        return self.request("explain", source=self._source(source), calls=calls, keys=on)

    def insert(
        self,
        source: Source | pa.Table,
        calls: Sequence[Call] = (),
        before_commit: Callable[[], object] | None = None,
    ) -> Any:
        return self.request(
            "insert",
            source=self._source(source),
            calls=calls,
            pauseAt="COMMIT" if before_commit else None,
            paused=before_commit,
        )

    def sql(self, text: str, source: Source | pa.Table, *calls: Call, op: str = "merge") -> Any:
        """Runs a MERGE statement. `op` may also be dryRun or explain."""
        return self.request(op, source=self._source(source), calls=calls, sql=text)

    def delete(self, predicate: str, *calls: Call, **how: Any) -> Any:
        return self._statement({"delete": predicate}, calls, **how)

    def update(self, values: Mapping[str, str], predicate: str, *calls: Call, **how: Any) -> Any:
        return self._statement({"update": [values, predicate]}, calls, **how)

    def _statement(
        self,
        start: Call,
        calls: Sequence[Call],
        *,
        dry_run: bool = False,
        before_commit: Callable[[], object] | None = None,
    ) -> Any:
        return self.request(
            "statement",
            call=start,
            calls=calls,
            dryRun=dry_run,
            pauseAt="COMMIT" if before_commit else None,
            paused=before_commit,
        )

    def scan(self, *calls: Call) -> pa.Table:
        return self._read("scan", calls)

    def changes(self, after: int, up_to: int, *calls: Call) -> pa.Table:
        return self._read({"changes": [after, up_to]}, calls)

    def _read(self, start: Call, calls: Sequence[Call]) -> pa.Table:
        file = self.java.scratch / "scan.arrows"
        self.request("scan", call=start, calls=calls, file=file)
        return pa.ipc.open_stream(file.read_bytes()).read_all()

    def call(self, call: Call) -> Any:
        """Calls a method of the table itself, such as compact."""
        return self.request("call", call=call)

    def request(self, op: str, **fields: Any) -> Any:
        return self.java.request(
            op,
            table=self.uri,
            storageOptions=self.storage,
            syncToDisk=self.sync,
            autoMaintenance=self.auto_maintenance,
            **fields,
        )

    def _source(self, source: Source | pa.Table) -> dict[str, object]:
        if not isinstance(source, Source):
            source = Source("LIST", [write_arrow(self.java.scratch / "source.arrow", source)])
        return {"kind": source.kind, "paths": source.paths, "steps": source.steps}
