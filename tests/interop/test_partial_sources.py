"""Sources that leave something out: unchanged values, and the documents that stay as they are."""

import lance
import numpy as np
import pyarrow as pa
import pytest
from harness.checks import stored
from harness.java import UPSERT, JavaError, Source, write_arrow

SAME = "<unchanged>"
FEED = [*UPSERT, {"unchangedWhen": ["body", "body = $same"]}, {"parameter": ["same", SAME]}]
REPLACE = [*UPSERT, "whenNotMatchedBySourceDelete", {"scopeToSource": ["doc"]}]


@pytest.mark.parametrize("limit", [1 << 20, 1 << 30])
@pytest.mark.parametrize("order", [{"latestBy": ["seq"]}, {"duplicateKeys": "KEEP_LAST"}])
def test_a_batch_of_events_equals_the_events_one_by_one(java, uri, tmp_path, order, limit):
    random, count = np.random.default_rng(limit), 40_000
    rows = {key: {"id": key, "body": "old", "tags": [key], "seq": -1} for key in range(5_000)}
    schema = lance.write_dataset(pa.Table.from_pylist(list(rows.values())), uri).schema
    keys = np.where(random.random(count) < 0.3, 7, random.integers(0, 10_000, count)).tolist()
    events = []
    for seq, (key, body, same_tags) in enumerate(
        zip(
            keys,
            random.choice(["new", SAME, SAME, ""], count),
            random.random(count) < 0.7,
            strict=True,
        )
    ):
        body = {"new": f"body {seq} " * 5, SAME: SAME, "": None}[body]
        events.append({"id": key, "body": body, "tags": [seq], "seq": seq, "same": bool(same_tags)})
        row = rows.setdefault(key, {"id": key, "body": None, "tags": None})
        row.update({"seq": seq} | ({} if body == SAME else {"body": body}))
        row.update({} if same_tags else {"tags": [seq]})
    if "latestBy" in order:
        random.shuffle(events)
    source = Source(
        "ONE_SHOT", [write_arrow(tmp_path / "feed.arrow", pa.Table.from_pylist(events), 500)]
    )
    calls = [*FEED, {"unchangedWhen": ["tags", "source.same"]}, order, {"memoryLimit": limit}]

    java.table(uri).merge(source, calls)

    assert stored(uri) == pa.Table.from_pylist([rows[key] for key in sorted(rows)], schema)


def test_the_placeholder_need_not_fit_the_column(java, uri):
    lance.write_dataset(pa.table({"id": [1, 2], "body": pa.array(["1", "2"], pa.json_())}), uri)

    java.table(uri).merge(pa.table({"id": [1, 2, 3], "body": [SAME, "[2]", SAME]}), FEED)

    assert stored(uri)["body"].to_pylist() == ["1", "[2]", None]


def test_a_value_that_is_computed_from_an_unchanged_one_stays(java, uri):
    lance.write_dataset(pa.table({"id": [1, 2, 3], "body": ["a", "b", "c"]}), uri)
    calls = [{"whenMatchedUpdate": {"body": "trim(source.body)"}}, *FEED[2:]]

    java.table(uri).merge(pa.table({"id": [1, 2, 3], "body": [SAME, " x ", None]}), calls)

    assert stored(uri)["body"].to_pylist() == ["a", "x", None]


def test_a_misspelled_unchanged_column_is_refused(java, uri):
    rows = pa.table({"id": [1], "body": ["x"]})
    lance.write_dataset(rows, uri)

    with pytest.raises(JavaError, match=r"unchangedWhen.*did you mean 'body'"):
        java.table(uri).merge(rows, [*UPSERT, {"unchangedWhen": ["bdy", "TRUE"]}])


def chunks(*rows):
    docs = pa.array([doc for _, doc, _ in rows], pa.string())
    return pa.table({"id": [row[0] for row in rows], "doc": docs, "v": [row[2] for row in rows]})


OLD = [(1, "a", 0), (2, "a", 0), (3, "b", 0), (4, None, 0), (5, "c", 0)]


@pytest.mark.parametrize("index", [None, "BTREE", "BITMAP"])
def test_only_the_documents_of_the_source_are_replaced(java, uri, index):
    table = lance.write_dataset(chunks(*OLD), uri, max_rows_per_file=2)
    if index:
        table.create_scalar_index("doc", index)

    result = java.table(uri).merge(chunks((2, "a", 1), (6, "a", 1), (7, None, 1)), REPLACE)

    assert stored(uri) == chunks((2, "a", 1), OLD[2], OLD[4], (6, "a", 1), (7, None, 1))
    assert result["numDeletedRows"] == 2


def test_an_empty_source_has_an_empty_scope(java, uri):
    lance.write_dataset(chunks(*OLD), uri)

    java.table(uri).merge(chunks(*OLD).slice(0, 0), REPLACE)

    assert stored(uri) == chunks(*OLD)


def test_large_groups_are_not_joined_row_by_row(java, uri):
    ids = np.arange(200_000)
    rows = pa.table({"id": ids, "doc": ids % 2})
    lance.write_dataset(rows, uri)

    result = java.table(uri).merge(rows.filter(ids % 4 == 0), [*REPLACE, {"memoryLimit": 16 << 20}])

    assert stored(uri) == rows.filter(ids % 4 != 2)
    assert result["bytesSpilled"] < 10 * rows.nbytes


@pytest.mark.parametrize("doc", ["a", "b"])
def test_only_a_writer_of_the_same_document_causes_a_second_run(java, uri, doc):
    lance.write_dataset(chunks(*OLD), uri)
    written = []

    def add_a_chunk():
        written.extend((uri / "data").iterdir())
        lance.dataset(uri).insert(chunks((9, doc, 0)))

    java.table(uri).merge(chunks((2, "a", 1)), REPLACE, before_commit=add_a_chunk)

    assert stored(uri) == chunks((2, "a", 1), *OLD[2:], *([(9, doc, 0)] if doc == "b" else []))
    assert all(path.exists() for path in written) == (doc == "b")
