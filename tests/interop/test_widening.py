"""Columns that widenTypes gives a wider type, as pylance reads them."""

from datetime import timedelta
from decimal import Decimal

import lance
import pyarrow as pa
import pytest
from harness.checks import files, in_order, stored, validated
from harness.java import ADD, UPSERT, JavaError
from lance.optimize import Compaction

WIDEN = {"widenTypes": True}
BIG = 1 << 40


def rows(ids, values, kind=None, key=None):
    return pa.table({"id": pa.array(ids, key), "v": pa.array(values, kind)})


def create(uri, **options):
    """The ids 0 to 8 but 4, in three fragments. Both columns are int32."""
    start = rows(range(9), range(0, 90, 10), pa.int32(), pa.int32())
    dataset = lance.write_dataset(start, uri, max_rows_per_file=3, **options)
    dataset.delete("id = 4")
    return dataset


def as_dict(uri):
    return dict(zip(*stored(uri).select(["id", "v"]).to_pydict().values(), strict=True))


START = {key: 10 * key for key in range(9) if key != 4}


def assert_only_used_files_outlive_a_cleanup(uri):
    dataset = validated(uri)
    dataset.cleanup_old_versions(timedelta(0))
    used = {file.path for part in dataset.get_fragments() for file in part.data_files()}
    assert {path.name for path in files(uri / "data")} == used


def pair(kind):
    return pa.struct([("n", kind), ("t", pa.string())])


@pytest.mark.parametrize("version", ["2.0", "2.2"])
@pytest.mark.parametrize(
    ("old", "given", "wide", "kept", "new"),
    [
        (pa.int8(), pa.int64(), pa.int64(), -128, BIG),
        (pa.uint32(), pa.int64(), pa.int64(), (1 << 32) - 1, -1),
        (pa.float32(), pa.float64(), pa.float64(), 0.5, 0.1),
        (
            pa.decimal128(9, 2),
            pa.decimal128(9, 4),
            pa.decimal128(11, 4),
            Decimal("9999999.99"),
            Decimal("0.0001"),
        ),
        (pa.null(), pa.string(), pa.string(), None, "x"),
        (pa.list_(pa.int32()), pa.list_(pa.int64()), pa.list_(pa.int64()), [1, None], [BIG]),
        (pair(pa.int32()), pair(pa.int64()), pair(pa.int64()), {"n": 1, "t": "a"}, {"n": BIG}),
    ],
)
def test_a_column_is_widened_in_the_merges_own_version(
    java, uri, version, old, given, wide, kept, new
):
    base = rows([1, 2, 3], [kept] * 3, old)
    lance.write_dataset(base, uri, max_rows_per_file=2, data_storage_version=version)
    table = java.table(uri)

    result = table.merge(rows([2, 4], [new, new], given), [*UPSERT, WIDEN])

    expected = rows([1, 2, 3, 4], [kept, new, kept, new], wide)
    assert result["version"] == validated(uri).version == 2
    assert stored(uri) == in_order(table.scan()) == expected
    assert lance.dataset(uri, version=1).to_table() == base
    validated(uri).insert(expected.slice(0, 1))
    validated(uri).optimize.compact_files()
    assert stored(uri).slice(1) == expected


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
@pytest.mark.parametrize("index", ["BTREE", "BITMAP", "ZONEMAP"])
def test_indices_on_a_widened_key_and_value_find_every_row(java, uri, index, mode, stable):
    dataset = create(uri, enable_stable_row_ids=stable)
    dataset.create_scalar_index("id", "BTREE", name="by_id")
    dataset.create_scalar_index("v", index, name="by_v")
    ids = dataset.to_table(with_row_id=True, filter="id = 1")["_rowid"]
    table = java.table(uri)
    table.merge(rows([0], [0], pa.int32(), pa.int32()), ADD)
    calls = [{"whenMatchedDelete": "target.id > 5"}, *ADD, {"writeMode": mode}, WIDEN]

    table.merge(rows([1, 6, 7, 8, BIG], [BIG, 0, 0, 0, 7]), calls)

    expected = {0: 0, 1: BIG + 10, 2: 20, 3: 30, 5: 50, BIG: 7}
    for upkeep in ("version", "optimizeIndices", "compact"):
        table.call(upkeep)
        dataset = validated(uri)
        # A zone map does not follow rows through a compaction.
        for column in ("id",) if upkeep == "compact" else ("id", "v"):
            assert f"@by_{column}" in dataset.scanner(filter=f"{column} = 3").explain_plan()
        assert dataset.count_rows("v IN (10, 40, 60) OR id IN (4, 6)") == 0
        for key, value in expected.items():
            for condition in (f"id = {key}", f"v = {value}"):
                assert dataset.to_table(filter=condition) == rows([key], [value])
                assert table.scan({"filter": condition}) == rows([key], [value])
        if upkeep == "version":
            assert_only_used_files_outlive_a_cleanup(uri)
    if stable:
        assert dataset.to_table(with_row_id=True, filter="id = 1")["_rowid"] == ids


def test_indices_inside_and_beside_a_widened_column_stay_right(java, uri):
    def nested(kind, *numbers):
        structs = pa.array([{"n": n, "t": str(n)} for n in numbers], pair(kind))
        tags = pa.array([[n] for n in numbers], pa.list_(kind))
        return pa.table({"id": numbers, "s": structs, "tags": tags})

    dataset = lance.write_dataset(nested(pa.int32(), 1, 2), uri)
    for column, kind in (("s.n", "BTREE"), ("s.t", "BTREE"), ("tags", "LABEL_LIST")):
        dataset.create_scalar_index(column, kind)

    java.table(uri).insert(nested(pa.int64(), BIG), [WIDEN])

    for n in (2, BIG):
        for condition in (f"s.n = {n}", f"s.t = '{n}'", f"array_has_any(tags, [{n}])"):
            scanner = validated(uri).scanner(filter=condition)
            assert "ScalarIndexQuery" in scanner.explain_plan()
            assert scanner.to_table() == nested(pa.int64(), n)


def test_an_overwrite_widens_without_writing_the_old_rows(java, uri):
    create(uri).create_scalar_index("v", "BTREE")
    table = java.table(uri)

    assert table.insert(rows([1], [BIG]), ["overwrite", WIDEN])["numFilesWritten"] == 1

    table.call("optimizeIndices")
    scanner = validated(uri).scanner(filter=f"v = {BIG}")
    assert "ScalarIndexQuery" in scanner.explain_plan()
    assert scanner.to_table() == rows([1], [BIG])


def test_widening_goes_with_new_columns_repeated_keys_and_older_fragments(java, uri):
    lance.write_dataset(pa.table({"id": [1, 1, 2]}), uri).add_columns(pa.field("v", pa.int32()))
    validated(uri).insert(rows([3], [30], pa.int32()))
    source = rows([1], [BIG]).append_column("w", pa.array(["x"]))

    java.table(uri).merge(source, [*UPSERT, WIDEN, {"evolveSchema": True}])

    assert stored(uri).to_pydict() == {
        "id": [1, 1, 2, 3],
        "v": [BIG, BIG, None, 30],
        "w": ["x", "x", None, None],
    }
    assert_only_used_files_outlive_a_cleanup(uri)


def test_a_column_keeps_its_constraint_and_metadata(java, uri):
    field = pa.field("v", pa.int32(), metadata={"unit": "cm"})
    schema = pa.schema([("id", pa.int64()), field])
    dataset = lance.write_dataset(rows([1, 2], [None, 2]).cast(schema), uri)
    dataset.delete("id = 1")
    dataset.alter_columns({"path": "v", "nullable": False})

    java.table(uri).insert(rows([3], [BIG]), [WIDEN])

    wide = field.with_type(pa.int64()).with_nullable(False)
    assert validated(uri).schema.field("v").equals(wide, check_metadata=True)
    assert as_dict(uri) == {2: 2, 3: BIG}


def test_a_vector_and_a_wider_column_keep_their_types(java, uri):
    def vectors(key, item):
        return rows([1], [[0.1, 0.2]], pa.list_(item, 2), key)

    base = vectors(pa.int64(), pa.float32())
    lance.write_dataset(base, uri)

    java.table(uri).merge(vectors(pa.int8(), pa.float64()), [*UPSERT, WIDEN])

    assert stored(uri) == base


def test_a_call_that_commits_nothing_leaves_no_file(java, uri):
    create(uri).create_scalar_index("v", "BTREE")
    table, before = java.table(uri), files(uri)
    only_large = [{"whenMatchedUpdateAll": "target.v > 60"}, WIDEN]

    assert table.dry_run(rows([1, 7, 8], [BIG] * 3), only_large)["numUpdatedRows"] == 2
    assert "widened: 'v'" in table.explain(rows([1], [BIG]), only_large)
    assert table.merge(rows([1], [BIG]), only_large)["version"] == 3
    with pytest.raises(JavaError, match="DuplicateKeyException"):
        table.merge(rows([1, 1], [BIG, BIG]), [*UPSERT, WIDEN])
    with pytest.raises(JavaError, match="cannot hold"):
        table.merge(rows([1], [BIG]))

    assert files(uri) == before


def test_a_widening_that_loses_a_race_includes_the_winners_rows(java, uri):
    dataset = create(uri)

    def rival():
        dataset.insert(rows([9], [90], pa.int32(), pa.int32()))

    result = java.table(uri).insert(rows([10], [BIG]), [WIDEN], before_commit=rival)

    assert result["numAttempts"] == 2
    assert as_dict(uri) == START | {9: 90, 10: BIG}
    assert_only_used_files_outlive_a_cleanup(uri)


def test_no_writer_commits_the_old_type_after_a_widening(java, uri):
    stale = create(uri)
    narrow = rows([9], [90], pa.int32(), pa.int32())
    append = lance.LanceOperation.Append(lance.fragment.write_fragments(narrow, stale))
    plan = Compaction.plan(stale, {})
    compacted = [task.execute(stale) for task in plan.tasks]

    java.table(uri).insert(rows([10], [BIG]), [WIDEN])

    for commit in (
        lambda: lance.LanceDataset.commit(uri, append, read_version=stale.version),
        lambda: Compaction.commit(stale, compacted),
        lambda: stale.create_scalar_index("v", "BTREE"),
    ):
        with pytest.raises((OSError, RuntimeError), match="incompatible"):
            commit()
    assert as_dict(uri) == START | {10: BIG}


def test_a_restore_takes_a_widening_back(java, uri):
    create(uri).create_scalar_index("id", "BTREE")
    table, before = java.table(uri), stored(uri)
    table.merge(rows([1], [BIG]), [*UPSERT, WIDEN])

    table.call({"restore": 3})

    assert in_order(table.scan()) == stored(uri) == before
    table.merge(rows([2], [BIG]), [*ADD, WIDEN])
    assert as_dict(uri) == START | {2: BIG + 20}


def test_a_column_of_many_times_the_memory_is_widened(java, uri):
    count = 1_000_000
    ids = pa.array(range(count), pa.int32())
    lance.write_dataset(pa.table({"id": ids, "v": ids}), uri, max_rows_per_file=600_000)

    java.table(uri).merge(rows([0], [BIG]), [*UPSERT, WIDEN, {"memoryLimit": 1 << 20}])

    assert stored(uri) == rows(range(count), [BIG, *range(1, count)])


@pytest.mark.parametrize(
    ("old", "new", "metadata", "pattern"),
    [
        (pa.array([1], pa.decimal128(38, 0)), [Decimal("0.5")], None, "'v'.*39 digits"),
        (pa.array([1], pa.int32()).dictionary_encode(), [BIG], None, "'v'.*dictionary"),
        (
            pa.array([{"n": 1}], pa.struct([("n", pa.int32())])),
            [{"n": BIG}],
            {"lance-encoding:packed": "true"},
            r"'v\.n'.*packed",
        ),
    ],
)
def test_what_cannot_be_widened_is_refused_by_name(java, uri, old, new, metadata, pattern):
    schema = pa.schema([("id", pa.int64()), pa.field("v", old.type, metadata=metadata)])
    lance.write_dataset(pa.table([[1], old], schema=schema), uri)
    before = files(uri)

    with pytest.raises(JavaError, match=f"widenTypes cannot widen {pattern}"):
        java.table(uri).insert(rows([2], new), [WIDEN])

    assert files(uri) == before


def test_a_statement_widens_the_columns_that_it_assigns_under_other_names(java, uri):
    create(uri)
    source = pa.table({"key": [1, BIG], "amount": [BIG, 5]})

    java.table(uri).sql(
        """MERGE INTO t USING s ON t.id = s.key
        WHEN MATCHED THEN UPDATE SET v = s.amount
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.key, s.amount)""",
        source,
        WIDEN,
    )

    assert as_dict(uri) == START | {1: BIG, BIG: 5}


def test_scopes_read_the_widened_values(java, uri):
    create(uri).create_scalar_index("v", "BTREE")
    scopes = [{"scopeToSource": ["v"]}, {"scope": "target.v > 10"}]

    java.table(uri).merge(
        rows([9, 10], [20, BIG]), [*UPSERT, "whenNotMatchedBySourceDelete", *scopes, WIDEN]
    )

    assert as_dict(uri) == {key: START[key] for key in START if key != 2} | {9: 20, 10: BIG}


@pytest.mark.parametrize("mode", ["REWRITE_ROWS", "REWRITE_COLUMNS"])
def test_widening_alone_is_no_change_to_a_row(java, uri, mode):
    create(uri)
    table = java.table(uri)

    table.merge(rows([1], [BIG]), [*UPSERT, WIDEN, {"writeMode": mode}])

    changes = table.changes(2, 3).sort_by("v").select(["v", "_change_type"]).to_pydict()
    assert changes == {"v": [10, BIG], "_change_type": ["update_preimage", "update_postimage"]}
