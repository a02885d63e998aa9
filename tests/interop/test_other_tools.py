"""Folders and files as pandas, Polars, DuckDB, pyarrow and Spark write them, on disk and on S3."""

import datetime
import decimal
import uuid
import warnings
from pathlib import Path

import duckdb
import lance
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from harness import s3, spark
from harness.checks import stored
from harness.java import JavaError, Source
from harness.sources import SYNC, assert_refused, needs_s3, upload
from harness.spark.distribution import LATEST, Distribution
from harness.tools import WRITERS

DAYS = [datetime.date(2025, 1, day) for day in (1, 1, 2, 2, 3, 3)]
ROWS = pa.table(
    {
        "id": range(6),
        "day": DAYS,
        "shop": ["a b", "007", "x/y=z%20", "é+:*", None, "a b"],
        "price": pa.array([decimal.Decimal("1.50"), *[None] * 5], pa.decimal128(9, 2)),
        "at": pa.array([1, None, 3, 4, 5, 6], pa.timestamp("us", "UTC")),
        "tags": [["a"], [], None, ["b", None], [], []],
    }
)


@pytest.fixture(scope="module", params=[*WRITERS, "spark"])
def written(request, tmp_path_factory):
    """ROWS, partitioned by day and shop."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "spark":
        pq.write_table(ROWS, folder / "rows.parquet")
        job = Path(spark.__file__).with_name("write_job.py")
        Distribution(LATEST).submit(job, folder, {"spark.master": "local[1]"})
    else:
        WRITERS[request.param](ROWS, folder / "written", ["day", "shop"])
    return folder / "written"


@pytest.fixture(params=["disk", pytest.param("s3", marks=needs_s3)])
def place(request):
    """Gives the location of a folder, after a copy to S3 if the test is for that."""

    def locate(folder):
        if request.param == "disk":
            return str(folder)
        prefix = f"{s3.BUCKET}/{uuid.uuid4()}"
        files = [path for path in folder.rglob("*") if path.is_file()]
        upload(prefix, {str(path.relative_to(folder)): path.read_bytes() for path in files})
        return f"s3://{prefix}"

    locate.storage = s3.storage_options() if request.param == "s3" else {}
    return locate


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.mark.parametrize(
    ("below", "predicate", "ids"),
    [
        ("", None, range(6)),
        ("/day=2025-01-02", None, [2, 3]),
        ("/day=2025-01-0[13]/*/*.parquet", None, [0, 1, 4, 5]),
        ("/**/*.parquet", None, range(6)),
        ("", "day > DATE '2025-01-01' AND (shop IS NULL OR shop LIKE 'x/%')", [2, 4]),
        ("", "day > DATE '2026-01-01'", []),
    ],
)
def test_partition_folders_are_columns(java, uri, place, written, below, predicate, ids):
    table = java.table(uri, place.storage).create(ROWS.schema)
    steps = [{"filter": predicate}] if predicate else []

    table.merge(Source("PARQUET", [place(written) + below], steps), SYNC)

    assert stored(uri) == ROWS.take(pa.array(ids, pa.int64()))


def test_new_columns_from_folders_are_typed_as_duckdb_types_them(java, uri, folder):
    rows = pa.table({"id": range(2), "day": DAYS[1:3], "hour": [7, 23], "shop": ["a", "1"]})
    WRITERS["duckdb"](rows, folder / "out", ["day", "hour", "shop"])
    table = java.table(uri).create(rows.select(["id"]).schema)

    table.insert(Source("PARQUET", [folder]), [{"evolveSchema": True}])

    expected = duckdb.read_parquet(f"{folder}/**/*.parquet", hive_partitioning=True)
    assert stored(uri) == expected.order("id").to_arrow_table()


def chunks(*columns):
    """Writers of one file each, with two ids and the given values as `v`."""

    def write(folder):
        for number, (tool, values) in enumerate(columns):
            data = {"id": [2 * number, 2 * number + 1]} | ({} if values is None else {"v": values})
            path = folder / f"{number}.parquet"
            if tool == "pandas":
                pd.DataFrame(data).to_parquet(path)
            elif tool == "polars":
                pl.DataFrame(data).write_parquet(path)
            else:
                pq.write_table(pa.table(data), path)

    return write


MANY = [f"c{n}" for n in range(300)]
DIFFERENT_FILES = {
    "an added column": (chunks(("pandas", None), ("pandas", [1, 2])), pa.int64()),
    "int32 and int64": (
        chunks(("pyarrow", pa.array([1, 2], pa.int32())), ("polars", [2**62 + 1, 4])),
        pa.int64(),
    ),
    "string and large string": (
        chunks(("pyarrow", ["a", "b"]), ("polars", ["c", None])),
        pa.string(),
    ),
    "a chunk of None": (chunks(("pandas", [None, None]), ("pandas", ["a", "b"])), pa.string()),
    "NaN among integers": (chunks(("pandas", [1, None]), ("pandas", [3, 4])), pa.int64()),
    "categoricals of two sizes": (
        chunks(("pandas", pd.Categorical(["a", "b"])), ("pandas", pd.Categorical(MANY[-2:], MANY))),
        pa.string(),
    ),
    "an added child": (
        chunks(("pyarrow", [{"a": 1}, None]), ("polars", [{"b": "x", "a": 2}] * 2)),
        pa.struct({"a": pa.int64(), "b": pa.string()}),
    ),
}


@pytest.mark.parametrize("case", DIFFERENT_FILES)
def test_files_that_differ_give_duckdbs_union(java, uri, place, folder, case):
    write, kind = DIFFERENT_FILES[case]
    write(folder)
    schema = pa.schema({"id": pa.int64(), "v": kind})

    java.table(uri, place.storage).create(schema).insert(Source("PARQUET", [place(folder)]))

    union = duckdb.read_parquet(f"{folder}/*.parquet", union_by_name=True).order("id")
    assert stored(uri).to_pylist() == union.to_arrow_table().to_pylist()


def test_files_that_cannot_agree_are_named(java, uri, folder):
    chunks(("pandas", [1, 2]), ("pandas", ["a", "b"]))(folder)
    table = java.table(uri).create(pa.schema({"id": pa.int64(), "v": pa.int64()}))

    with pytest.raises(JavaError, match=r"^[^\n]*1\.parquet") as refusal:
        table.insert(Source("PARQUET", [folder]))

    assert "'v'" in str(refusal.value)


def test_a_bad_value_names_its_file_and_row(java, uri, folder):
    chunks(("pandas", [1, 2]), ("pandas", [3, 4.5]))(folder)
    table = java.table(uri).create(pa.schema({"id": pa.int64(), "v": pa.int64()}))

    words = ["source row 3", f"row 1 of {folder / '1.parquet'}", "4.5"]
    assert_refused(table, Source("PARQUET", [folder]), "InvalidInputException", words)


def test_a_glob_that_matches_nothing_does_not_empty_the_table(java, uri, folder):
    lance.write_dataset(ROWS, uri)
    pq.write_table(ROWS, folder / "a.parquet")

    source = Source("PARQUET", [folder / "b*.parquet"])
    assert_refused(java.table(uri), source, "SourceException", ["b*.parquet"])


def test_duckdbs_uuids_fill_text_and_its_doubles_a_vector(java, uri, folder):
    rows = duckdb.sql("SELECT uuid() AS id, [0.1, 0.2]::DOUBLE[] AS v")
    rows.write_parquet(str(folder / "a.parquet"))
    schema = pa.schema({"id": pa.string(), "v": pa.list_(pa.float32(), 2)})

    java.table(uri).create(schema).merge(Source("PARQUET", [folder]))

    expected = duckdb.read_parquet(f"{folder}/a.parquet").select("id::TEXT AS id, v::FLOAT[2] AS v")
    assert stored(uri).to_pylist() == expected.to_arrow_table().to_pylist()


def test_arrow_files_in_partition_folders(java, uri, place, folder):
    for day in set(DAYS):
        part = ROWS.filter(pc.field("day") == day).drop_columns("day")
        (folder / f"day={day}").mkdir()
        if day.day == 1:
            pl.DataFrame(part).write_ipc(folder / f"day={day}/part.arrow")
        else:
            part.to_pandas().iloc[[1, 0]].to_feather(folder / f"day={day}/part.feather")

    java.table(uri, place.storage).create(ROWS.schema).merge(Source("ARROW_FILES", [place(folder)]))

    assert stored(uri) == ROWS


def test_feather_version_1_is_named(java, uri, folder):
    with warnings.catch_warnings(action="ignore"):
        feather.write_feather(ROWS.select(["id"]), folder / "old.feather", version=1)
    table = java.table(uri).create(ROWS.schema)

    words = ["old.feather", "version 1 of the Feather format"]
    assert_refused(table, Source("ARROW_FILES", [folder]), "SourceException", words)
