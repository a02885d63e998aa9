"""Every file in a folder that may hold rows is read, or is named in an error."""

import gzip
import uuid

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from harness import s3
from harness.checks import stored
from harness.java import Java, JavaError, Source
from harness.sources import SYNC, assert_refused, encoded, needs_s3, put, source_of, upload

OLD = pa.table({"id": [1, 2, 3, 4], "v": [0, 0, 0, 0]})
NEW = pa.table({"id": [1, 2, 3, 4], "v": [10, 20, 30, 40]})

every_form = pytest.mark.parametrize("form", ["parquet", "file", "stream"])


@pytest.fixture
def table(java, uri):
    lance.write_dataset(OLD, uri)
    return java.table(uri)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "source"


def suffix(form):
    return "parquet" if form == "parquet" else "arrow"


def put_half(folder, form):
    """Writes the last two rows under an ordinary name, and returns the file of the others."""
    put(folder / f"b.{suffix(form)}", encoded(form, NEW[2:]))
    return encoded(form, NEW[:2])


@every_form
@pytest.mark.parametrize(
    "name",
    [
        "A.{X}",
        "a.{x}.gzip",
        "000000_0",
        "a",
        "a.txt",
        "a.csv",
        "a.crc",
        "a#1",
        "v=1/a",
        "x/y.z/a%20?.{x}",
    ],
)
def test_a_data_file_is_read_under_any_name(table, folder, form, name):
    put(folder / name.format(x=suffix(form), X=suffix(form).upper()), put_half(folder, form))

    table.merge(source_of(form, folder), SYNC)

    assert stored(table.uri) == NEW


def test_a_stream_from_before_the_continuation_marker_is_recognized(table, folder):
    put_half(folder, "stream")
    options = pa.ipc.IpcWriteOptions(use_legacy_format=True)
    with pa.ipc.new_stream(folder / "a.bin", NEW.schema, options=options) as writer:
        writer.write_table(NEW[:2])

    table.merge(source_of("stream", folder), SYNC)

    assert stored(table.uri) == NEW


@every_form
@pytest.mark.parametrize("name", ["part-0.{x}", "000000_0"])
def test_side_files_are_left_out(table, folder, form, name):
    whole = encoded(form, NEW)
    put(folder / name.format(x=suffix(form)), whole)
    side_files = {
        "_SUCCESS": b"",
        "DONE": b"",
        "x_$folder$": b"",
        ".part-0.parquet.crc": b"crc\0\0\0\2\0",
        "part-0.parquet.crc": b"crc\0\0\0\2\0",
        "part-0.parquet.md5": b"d41d8cd98f00b204",
        "README": "ORCHARD prices, in €\n".encode(),
        "docs/README.md": b"# Prices\n",
        "info.json": b'{"rows": 4}',
        "chart.png": b"\x89PNG\r\n\x1a\n\0\0",
        "._part-0.parquet": b"\0\5\x16\7",
        "_metadata": whole,
        "_temporary/0/part-1.parquet": whole,
        ".spark-staging-1f/part-1.parquet": whole,
        ".part-1.inprogress.7c": whole,
        ".git/lfs/objects/4f": whole,
        "_state/_delta_log/0.json": b"{}",
    }
    for side, data in side_files.items():
        put(folder / side, data)
    (folder / ".#README").symlink_to("nobody@host.123")

    table.insert(source_of(form, folder), ["overwrite"])

    assert stored(table.uri) == NEW


def test_the_log_names_what_is_left_out(uri, tmp_path, capfd):
    lance.write_dataset(OLD, uri)
    hidden = put(tmp_path / "_old/a", put_half(tmp_path, "parquet"))
    notes = put(tmp_path / "notes.json", b"{}")

    with Java(["-Dorg.slf4j.simpleLogger.defaultLogLevel=debug"]) as java:
        java.table(uri).insert(source_of("parquet", tmp_path), ["overwrite"])
        assert stored(uri) == NEW[2:]
        java.table(uri).insert(source_of("parquet", hidden))
        assert stored(uri) == NEW

    log = capfd.readouterr().err.splitlines()
    assert any("WARN" in line and f"{hidden} holds Parquet data" in line for line in log)
    assert any(f"1 in all, the first {notes}" in line for line in log)
    assert any("Lance tables" in line and str(uri) in line for line in log)


@every_form
@pytest.mark.parametrize("name", ["a.csv", "a.JSONL", "a.tsv.bz2", "packed", "other", "a.dat"])
def test_data_in_another_format_is_named(table, folder, form, name):
    own = put_half(folder, form)
    other = encoded("file" if form == "parquet" else "parquet", NEW[:2])
    data = {"packed": gzip.compress(own), "other": other, "a.dat": b"ORC\x11\0\0"}
    path = put(folder / name, data.get(name, b"1,10\n2,20\n"))

    assert_refused(table, source_of(form, folder), "SourceException", [str(path)])


@every_form
@pytest.mark.parametrize(
    ("healthy", "damaged", "data"),
    [
        ("b.{x}", "A.{X}", b""),
        ("b.{x}", "a.{x}.snappy", b"<html>Access denied</html>"),
        ("b.{x}", "000000_0", bytes(300)),
        ("000001_0", "000000_0", b""),
        ("b.dat", "a.dat", bytes(300)),
    ],
)
def test_a_damaged_file_is_told_by_its_name(table, folder, form, healthy, damaged, data):
    put(folder / healthy.format(x=suffix(form)), encoded(form, NEW[2:]))
    path = put(folder / damaged.format(x=suffix(form), X=suffix(form).upper()), data)

    assert_refused(table, source_of(form, folder), "SourceException", [str(path)])


def test_a_folder_of_side_files_does_not_empty_the_table(table, folder):
    put(folder / "_SUCCESS", b"")
    assert_refused(table, source_of("parquet", folder), "SourceException", [str(folder)])
    put(folder / "README", b"Nothing yet")
    assert_refused(table, source_of("parquet", folder), "SourceException", ["README"])


def test_links_are_followed(table, folder, tmp_path):
    folder.mkdir()
    (folder / "a").symlink_to(put(tmp_path / "blob", encoded("parquet", NEW[:2])))
    (folder / "b").symlink_to(put(tmp_path / "far/b.pq", encoded("parquet", NEW[2:])).parent)

    table.merge(source_of("parquet", folder), SYNC)

    assert stored(table.uri) == NEW


@pytest.mark.parametrize("target", ["unmounted", "."])
def test_a_broken_or_circular_link_is_named(table, folder, target):
    put_half(folder, "parquet")
    (folder / "more").symlink_to(target)

    assert_refused(table, source_of("parquet", folder), "SourceException", [str(folder / "more")])


def test_a_file_that_is_listed_twice_is_read_twice(table, folder):
    path = put(folder / "a#1", encoded("parquet", NEW))

    table.insert(source_of("parquet", folder, path), ["overwrite"])

    assert table.scan() == pq.read_table([path, path])


@pytest.mark.parametrize("path", ["lake/t", "lake", "lake/t/v=10", "link"])
def test_a_delta_table_does_not_bring_old_rows_back(table, tmp_path, path):
    delta = tmp_path / "lake/t"
    write_deltalake(delta, NEW, partition_by=["v"])
    DeltaTable(delta).delete("id = 1")
    (tmp_path / "link").symlink_to(delta / "v=10")

    source = source_of("parquet", tmp_path / path)
    assert_refused(table, source, "InvalidInputException", ["Delta table"])


def test_the_current_files_of_a_delta_table_can_be_listed(table, folder):
    write_deltalake(folder, OLD)
    write_deltalake(folder, NEW, mode="overwrite")

    table.merge(source_of("parquet", *DeltaTable(folder).file_uris()), SYNC)

    assert stored(table.uri) == NEW


@pytest.mark.parametrize("path", [".", "t", "t/data", "t/data/2025"])
@pytest.mark.parametrize(
    ("name", "log"),
    [("Iceberg", "metadata/00001-5c.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")],
)
def test_other_tables_with_a_log_are_refused(table, folder, path, name, log):
    put(folder / "t/data/2025/a.parquet", encoded("parquet", NEW))
    put(folder / "t" / log, b"{}")

    source = source_of("parquet", folder / path)
    assert_refused(table, source, "InvalidInputException", [f"{name} table"])


@every_form
def test_a_lance_table_is_not_read_as_files(table, folder, tmp_path, form):
    put(folder / "a", encoded(form, NEW))
    lance.write_dataset(OLD, folder / "other").delete("id = 1")

    table.merge(source_of(form, tmp_path), SYNC)

    assert stored(table.uri) == NEW
    assert_refused(table, source_of(form, folder / "other"), "SourceException", ["Source.lance"])


@needs_s3
def test_a_folder_on_s3_is_read_whole(java, uri):
    prefix = f"{s3.BUCKET}/{uuid.uuid4()}"
    objects = {
        "out.parquet/": b"",
        "out.parquet/_SUCCESS": b"",
        "out.parquet/README": b"Prices",
        "out.parquet/empty/": b"",
        "out.parquet/more.parquet/": b"",
        "out.parquet/more.parquet/000000_0": encoded("parquet", NEW[:2]),
        "out.parquet/B.PARQUET": encoded("parquet", NEW[2:]),
    }
    upload(prefix, objects)
    lance.write_dataset(OLD, uri)

    source = Source("PARQUET", [f"s3://{prefix}/out.parquet"])
    java.table(uri, s3.storage_options()).merge(source, SYNC)

    assert stored(uri) == NEW


@needs_s3
@pytest.mark.parametrize("path", ["t", "t/day=1"])
def test_a_delta_table_on_s3_is_refused(java, uri, path):
    prefix = f"{s3.BUCKET}/{uuid.uuid4()}"
    upload(prefix, {"t/_delta_log/0.json": b"{}", "t/day=1/a.parquet": encoded("parquet", NEW)})
    table = java.table(uri, s3.storage_options()).create(NEW.schema)

    with pytest.raises(JavaError, match=r"InvalidInputException.*Delta table"):
        table.insert(Source("PARQUET", [f"s3://{prefix}/{path}"]))
