"""Shared steps of the tests that read files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import s3
from harness.java import UPSERT, Call, JavaError, Source, Table

SYNC: list[Call] = [*UPSERT, "whenNotMatchedBySourceDelete"]
"""Makes the table equal to the source, so a row that is not read is lost."""

needs_s3 = pytest.mark.skipif(s3.ENDPOINT_VARIABLE not in os.environ, reason="no S3 server")


def encoded(form: str, rows: pa.Table) -> bytes:
    """The rows as `parquet`, as an Arrow `file` or as an Arrow `stream`."""
    sink = pa.BufferOutputStream()
    if form == "parquet":
        pq.write_table(rows, sink)
    else:
        with (pa.ipc.new_file if form == "file" else pa.ipc.new_stream)(sink, rows.schema) as out:
            out.write_table(rows, max_chunksize=2)
    return bytes(sink.getvalue())


def source_of(form: str, *paths: str | Path) -> Source:
    return Source("PARQUET" if form == "parquet" else "ARROW_FILES", paths)


def put(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def upload(prefix: str, objects: Mapping[str, bytes]) -> None:
    """Puts objects under exactly the given keys."""
    for name, data in objects.items():
        assert s3.put(f"{os.environ[s3.ENDPOINT_VARIABLE]}/{prefix}/{quote(name)}", data) == 200


def assert_refused(
    table: Table, source: Source | pa.Table, kind: str, words: Sequence[str]
) -> None:
    """Both a merge and an insert fail with an exception that has the words, and commit nothing."""
    version = lance.dataset(table.uri).version
    for write in (lambda: table.merge(source, SYNC), lambda: table.insert(source)):
        with pytest.raises(JavaError) as refusal:
            write()
        message = str(refusal.value).partition("\n\tat ")[0]
        assert refusal.value.kind == kind, message
        assert all(word in message for word in words), message
    assert lance.dataset(table.uri).version == version
