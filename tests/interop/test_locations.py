"""A location means the table or the file that it spells, and no neighbour."""

import uuid
from urllib.parse import quote

import lance
import pyarrow as pa
import pytest
from harness import s3
from harness.checks import stored
from harness.java import JavaError, Source
from harness.sources import SYNC, encoded, needs_s3, put, source_of, upload

OLD = pa.table({"id": [1, 2], "v": [0, 0]})
NEW = pa.table({"id": [2, 3], "v": [20, 30]})

# A URL parser would make "t" of most.
NAMES = ["t#2.lance", "t#2", "t?2.lance", "t?a=b#c/d", "t ", "t#50% é+[1]|*"]


class Place:
    """A folder, reached by a plain path, by a `file:` URI or on S3."""

    def __init__(self, kind, folder):
        self.kind, self.folder = kind, folder
        self.prefix = f"{s3.BUCKET}/{uuid.uuid4()}"
        self.storage = s3.storage_options() if kind == "s3" else {}
        self.root = {"path": folder, "file": f"file://{folder}", "s3": f"s3://{self.prefix}"}[kind]

    def spelled(self, name):
        return f"{self.root}/{name}"

    def escaped(self, name):
        """As pylance needs it."""
        return self.spelled(name if self.kind == "path" else quote(name))

    def write_table(self, name, rows):
        return lance.write_dataset(rows, self.escaped(name), storage_options=self.storage)

    def rows(self, name):
        return stored(self.escaped(name), self.storage)

    def put(self, name, data):
        if self.kind == "s3":
            upload(self.prefix, {name: data})
        else:
            put(self.folder / name, data)


@pytest.fixture(params=["path", "file", pytest.param("s3", marks=needs_s3)])
def place(request, tmp_path):
    return Place(request.param, tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_a_table_is_created_written_and_maintained_under_its_name(java, place, name):
    place.write_table("t", OLD)
    table = java.table(place.spelled(name), place.storage)
    with pytest.raises(JavaError) as refusal:
        table.scan()
    assert refusal.value.kind == "TableNotFoundException"
    assert place.spelled(name) in str(refusal.value)

    table.create(OLD.schema).insert(OLD)
    indexed = lance.dataset(place.escaped(name), storage_options=place.storage)
    indexed.create_scalar_index("id", "BTREE")
    table.merge(NEW, SYNC)
    for call in ("optimizeIndices", "compact", {"cleanup": "PT0S"}):
        table.call(call)

    assert place.rows(name) == table.scan().sort_by("id") == NEW
    assert place.rows("t") == OLD
    assert len(lance.dataset(place.escaped(name), storage_options=place.storage).versions()) == 1


@pytest.mark.parametrize("name", NAMES)
def test_a_source_is_read_under_its_name(java, place, uri, name):
    table = java.table(uri, place.storage).create(OLD.schema)
    place.write_table("lance/t", OLD)
    place.write_table(f"lance/{name}", NEW)
    sources = [Source("LANCE", [place.spelled(f"lance/{name}")])]
    for form, inner in (("parquet", ""), ("file", ""), ("stream", "/a?%41#1")):
        place.put(f"{form}/t", encoded(form, OLD))
        place.put(f"{form}/{name}{inner}", encoded(form, NEW))
        sources.append(source_of(form, place.spelled(f"{form}/{name}")))

    for source in sources:
        table.insert(source, ["overwrite"])
        assert stored(uri) == NEW


def test_a_backslash_in_a_file_uri_is_no_slash(java, tmp_path):
    lance.write_dataset(OLD, tmp_path / "t")
    lance.write_dataset(NEW, tmp_path / "t\\.")

    assert java.table(f"file://{tmp_path}/t\\.").scan() == NEW


def test_an_escape_is_decoded_in_a_uri_and_not_in_a_path(java, place):
    place.write_table("t#1", OLD)
    place.write_table("t%231", NEW)

    def rows(name):
        return java.table(place.spelled(name), place.storage).scan()

    assert rows("t%231") == (NEW if place.kind == "path" else OLD)
    assert rows(quote("t%231") if place.kind != "path" else "t%231") == NEW


def test_a_tab_is_not_dropped(java, place):
    place.write_table("t", OLD)

    with pytest.raises(JavaError) as refusal:
        java.table(place.spelled("\tt"), place.storage).scan()

    assert refusal.value.kind == "InvalidInputException"


@needs_s3
@pytest.mark.parametrize("bucket", ["tables#2", "tables?token=hunter2", "my tables", "tables["])
def test_a_malformed_bucket_is_refused(java, bucket):
    with pytest.raises(JavaError, match=r"InvalidInputException.*bucket") as refusal:
        java.table(f"s3://{bucket}/t", s3.storage_options()).create(OLD.schema)

    assert "hunter2" not in str(refusal.value)
