"""After purgeDeleted() and a cleanup, no file of a table holds a value that was removed."""

import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import files, stored, validated
from harness.fixtures import FIXTURES
from harness.java import UPSERT, Java, JavaError
from lance.file import LanceFileReader

# Outside ASCII, so that a full-text index spells it out byte by byte.
SECRET = "秘密の名前です"
BYTES = SECRET.encode()
either_ids = pytest.mark.parametrize("stable", [False, True])


def people(count=60, secret_at=(0, 27)):
    names = [SECRET if i in secret_at else f"name{i}" for i in range(count)]
    return pa.table(
        {"id": range(count), "name": names, "bio": [f"{name} common" for name in names]}
    )


def decodes_to(file, value):
    decoded = LanceFileReader(str(file)).read_all().to_table()
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), decoded.schema) as writer:
        writer.write_table(decoded)
    found = sink.getvalue().to_pybytes()
    # A full-text index has its words in a transducer, which stores a word's own part backwards.
    backwards = b"".join(bytes([byte, 0xC0]) for byte in value[-2:2:-1])
    return value in found or backwards in found


def holders(uri, value=BYTES):
    """The files that have the value among their bytes, or among those that they decode to."""
    return {
        file.relative_to(uri)
        for file in files(uri)
        if value in (raw := file.read_bytes())
        or (raw.endswith(b"LANC") and file.suffix in (".lance", ".idx") and decodes_to(file, value))
    }


def has_bytes(uri):
    return any(BYTES in file.read_bytes() for file in files(uri))


def folders(paths):
    return {path.parts[0] for path in paths}


def clean(table):
    table.call({"cleanup": "PT0S"})


def erase(table, uri, value=BYTES):
    """Checks that a cleanup alone leaves the value, and a purge with it does not."""
    before = stored(uri)
    clean(table)
    assert holders(uri, value)

    table.call("purgeDeleted")
    clean(table)

    assert holders(uri, value) == set()
    assert stored(uri).to_pylist() == before.to_pylist()


def indexed(uri, stable=False):
    dataset = lance.write_dataset(people(), uri, max_rows_per_file=20, enable_stable_row_ids=stable)
    dataset.create_scalar_index("name", "BTREE", name="tree")
    dataset.create_scalar_index("bio", "BITMAP", name="bits")
    dataset.create_scalar_index("bio", "INVERTED", name="words", with_position=True, stem=False)
    return dataset


def check_indices(uri):
    dataset, left = validated(uri), stored(uri)
    for name in ("tree", "bits", "words"):
        assert dataset.stats.index_stats(name)["num_unindexed_rows"] == 0
    for column, value in [("name", "name28"), ("bio", "name28 common")]:
        scanner = dataset.scanner(filter=f"{column} = '{value}'")
        assert "ScalarIndexQuery" in scanner.explain_plan()
        assert scanner.to_table()["id"].to_pylist() == [28]
    assert dataset.to_table(full_text_query='"name28 common"')["id"].to_pylist() == [28]
    assert dataset.to_table(full_text_query="common").num_rows == left.num_rows
    assert dataset.to_table(full_text_query=SECRET).num_rows == 0


def overwrite(table, mode):
    source = pa.table({"id": [0, 27], "name": ["gone"] * 2, "bio": ["gone common"] * 2})
    table.merge(source, [*UPSERT, {"writeMode": mode}])


REMOVALS = {
    "delete": lambda table: table.delete("name = $name", {"parameter": ["name", SECRET]}),
    "row rewrite": lambda table: overwrite(table, "REWRITE_ROWS"),
    "column rewrite": lambda table: overwrite(table, "REWRITE_COLUMNS"),
    "pylance": lambda table: lance.dataset(table.uri).delete(f"name = '{SECRET}'"),
}


@either_ids
@pytest.mark.parametrize("removal", REMOVALS)
def test_a_value_leaves_the_data_and_every_index(java, uri, stable, removal):
    dataset, table = indexed(uri, stable), java.table(uri)
    untouched = dataset.get_fragments()[2].data_files()[0].path
    REMOVALS[removal](table)
    found = holders(uri)
    assert {"data", "_indices"} <= folders(found)
    assert len({path.parts[1] for path in found if path.parts[0] == "_indices"}) == 3

    erase(table, uri)

    check_indices(uri)
    assert (uri / "data" / untouched).exists()


@pytest.mark.parametrize(("stable", "defer"), [(True, False), (False, True)])
def test_a_value_that_a_compaction_left_in_the_indices(java, uri, stable, defer):
    dataset, table = indexed(uri, stable), java.table(uri)
    dataset.delete("id IN (0, 27)")
    dataset.optimize.compact_files(defer_index_remap=defer)
    dataset.delete("id = 50")
    clean(table)
    assert folders(holders(uri)) == {"_indices"}

    erase(table, uri)

    check_indices(uri)


def test_a_value_that_compression_hides(java, uri):
    compressed = pa.field("name", pa.string(), metadata={"lance-encoding:compression": "zstd"})
    names = [f"{i} {SECRET[:4]} {SECRET[3:]}" for i in range(5000)] + [SECRET]
    values = pa.table([range(5001), names], pa.schema([("id", pa.int64()), compressed]))
    lance.write_dataset(values, uri).delete("id = 5000")
    assert not has_bytes(uri)

    erase(java.table(uri), uri)


@pytest.mark.parametrize("column", ["name", "s.name"])
def test_a_dropped_column(java, uri, column):
    values = [SECRET, "other"]
    nested = [{"name": value, "age": 1} for value in values]
    source = {"name": values} if column == "name" else {"s": nested}
    lance.write_dataset(pa.table({"id": [1, 2], **source}), uri).drop_columns([column])

    erase(java.table(uri), uri)


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_a_value_that_an_expression_turned_into_null(java, uri, mode):
    lance.write_dataset(people().drop_columns("bio"), uri)
    table = java.table(uri)
    table.update({"name": f"nullif(name, '{SECRET}')"}, "id < 40", {"writeMode": mode})

    erase(table, uri)


def test_a_value_under_the_null_of_another_row(java, uri):
    value = BYTES[:8]
    numbers = np.frombuffer(value * 2 + bytes(8), np.int64)
    column = pa.array(numbers, mask=np.array([False, True, False]))
    lance.write_dataset(pa.table({"id": [1, 2, 3], "n": column}), uri).delete("id = 1")

    erase(java.table(uri), uri, value)


@pytest.mark.parametrize("alone", [False, True])
def test_a_dictionary_that_other_files_share(java, uri, alone):
    names = people(secret_at=[0])["name"].dictionary_encode()
    ids = pa.table({"id": names} if alone else {"id": range(60), "name": names})
    dataset = lance.write_dataset(ids, uri, max_rows_per_file=20)
    dataset.delete(f"{ids.schema.names[-1]} = '{SECRET}'")
    table = java.table(uri)
    assert sum(path.parts[0] == "data" for path in holders(uri)) == 3

    table.call("purgeDeleted")
    clean(table)

    assert holders(uri) == set()
    assert sorted(map(str, validated(uri).to_table().to_pylist())) == sorted(
        map(str, ids.slice(1).to_pylist())
    )


@pytest.mark.parametrize("size", [1, 20_000, 500_000])
def test_a_blob(java, uri, size):
    blobs = lance.blob_array([BYTES * size, b"other" * size])
    values = pa.table([[1, 2], blobs], pa.schema([("id", pa.int64()), lance.blob_field("blob")]))
    lance.write_dataset(values, uri, data_storage_version="2.2").delete("id = 1")
    table = java.table(uri)
    assert has_bytes(uri)

    table.call("purgeDeleted")
    clean(table)

    assert not has_bytes(uri)
    assert validated(uri).take_blobs("blob", indices=[0])[0].read() == b"other" * size


def test_the_predicate_of_a_delete_that_leaves_nothing_to_rewrite(java, uri):
    lance.write_dataset(people(2), uri, max_rows_per_file=1).delete(f"name = '{SECRET}'")
    table = java.table(uri)
    clean(table)
    assert folders(holders(uri)) == {"_transactions", "_versions"}

    erase(table, uri)

    version = table.call("version")
    table.call("purgeDeleted")
    assert table.call("version") == version


def test_the_files_of_writes_that_never_committed(java, uri):
    dataset, table = lance.write_dataset(people(), uri), java.table(uri)
    staged = lance.fragment.write_fragments(people(), uri)
    dataset.create_index_uncommitted("name", "BTREE", fragment_ids=[0])
    (uri / "data" / ".tmpAbc123").write_text(SECRET)
    (uri / "data" / "notes.txt").write_text("not a file of Lance")
    table.delete("id IN (0, 27)")

    table.call("purgeDeleted")

    with pytest.raises(OSError, match="Restore"):
        lance.LanceDataset.commit(uri, lance.LanceOperation.Append(staged), read_version=1)
    clean(table)
    assert holders(uri) == set()
    assert (uri / "data" / "notes.txt").exists()


def test_a_merge_whose_files_a_purge_removes_runs_again(java, uri):
    lance.write_dataset(people(), uri).delete("id IN (0, 27)")
    source = pa.table({"id": [5, 100], "name": ["a", "b"], "bio": ["c", "d"]})

    with Java() as other:
        java.table(uri).merge(source, before_commit=lambda: other.table(uri).call("purgeDeleted"))

    assert stored(uri).num_rows == 59
    assert validated(uri).to_table(filter="name IN ('a', 'b')").num_rows == 2


def test_earlier_versions_stay_until_the_cleanup(java, uri):
    indexed(uri).delete("id IN (0, 27)")

    java.table(uri).call("purgeDeleted")

    assert lance.dataset(uri, 4).to_table(full_text_query=SECRET).num_rows == 2


@pytest.mark.parametrize(
    ("kind", "column", "condition"),
    [
        ("ZONEMAP", "name", "name = 'name28'"),
        ("BLOOMFILTER", "name", "name = 'name28'"),
        ("NGRAM", "name", "contains(name, 'name28')"),
        ("BTREE", "s.name", "s.name = 'name28'"),
        ("LABEL_LIST", "tags", "array_has_any(tags, ['name28'])"),
        ("INVERTED", "tags", None),
    ],
)
def test_other_indices_are_built_again(java, uri, kind, column, condition):
    names = people()["name"].to_pylist()
    values = people().append_column("s", [[{"name": name} for name in names]])
    dataset = lance.write_dataset(values.append_column("tags", [[[name] for name in names]]), uri)
    dataset.create_scalar_index(column, kind, name="index")
    (old,) = (uri / "_indices").iterdir()
    dataset.delete("id IN (0, 27)")

    erase(java.table(uri), uri)

    assert not old.exists()
    (before,), (after,) = dataset.describe_indices(), validated(uri).describe_indices()
    assert (after.name, after.type_url, after.fields) == ("index", before.type_url, before.fields)
    query = {"filter": condition} if condition else {"full_text_query": "name28"}
    assert validated(uri).to_table(**query)["id"].to_pylist() == [28]


@either_ids
@pytest.mark.parametrize("left", [299, 3, 0])
def test_a_vector_leaves_its_index(java, uri, stable, left):
    vectors = np.random.default_rng(1).random((300, 8), np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 8)
    values = pa.table({"id": range(300), "vector": column})
    dataset = lance.write_dataset(values, uri, enable_stable_row_ids=stable)
    dataset.create_index("vector", "IVF_FLAT", name="near", metric="dot", num_partitions=4)
    dataset.create_scalar_index("id", "BTREE")
    dataset.delete(f"id >= {left}")
    table = java.table(uri)
    assert folders(holders(uri, vectors[299].tobytes())) == {"data", "_indices"}

    erase(table, uri, vectors[299].tobytes())
    table.insert(values.slice(left, 299 - left))
    table.call("optimizeIndices")

    query = {"column": "vector", "q": vectors[1], "k": 1, "nprobes": 300}
    scanner = validated(uri).scanner(nearest=query)
    assert "ANNSubIndex" in scanner.explain_plan()
    assert scanner.to_table()["id"].to_pylist() == [np.argmax(vectors[:299] @ vectors[1])]


def test_a_full_text_index_of_an_old_layout(java, uri):
    shutil.copytree(FIXTURES / "legacy-text-index.lance", uri)

    java.table(uri).call("purgeDeleted")
    clean(java.table(uri))

    assert not any(b"word19" in file.read_bytes() for file in files(uri))
    assert validated(uri).to_table(full_text_query="common").num_rows == 80


def test_tags_and_branches_that_keep_values_are_named(java, uri):
    dataset, table = lance.write_dataset(people(20, secret_at=[]), uri), java.table(uri)
    dataset.tags.create("harmless", 1)
    dataset.insert(people().slice(20))
    dataset.tags.create("audit", 2)
    dataset.create_branch("trial")
    dataset.delete("id = 27")

    with pytest.raises(JavaError, match="the branch 'trial' and the tag 'audit'") as raised:
        table.call("purgeDeleted")

    assert raised.value.kind == "InvalidInputException"
    assert "harmless" not in str(raised.value)
    assert table.call("version") == 3
    dataset.tags.delete("audit")
    dataset.branches.delete("trial")
    erase(table, uri)
    assert lance.dataset(uri, "harmless").count_rows() == 20


def test_a_shallow_clone_is_refused(java, uri):
    lance.write_dataset(people(), uri.with_name("origin.lance")).shallow_clone(uri, 1)

    with pytest.raises(JavaError, match="outside its folder") as raised:
        java.table(uri).call("purgeDeleted")

    assert raised.value.kind == "UnsupportedTableException"
