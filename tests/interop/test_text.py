"""Whether we or Lance compress text, pylance must read every kind, from about as many bytes."""

import random
import string

import lance
import pyarrow as pa
import pytest
from harness.checks import files, stored
from harness.java import Java

ROWS = 6000
WORDS = ["order", "shipped", "to", "https://example.org/", "naïve", "東京", "🙂", " ", "-"]


def letters(dice, alphabet, shortest, longest):
    return "".join(dice.choices(alphabet, k=dice.randint(shortest, longest)))


def text_columns(seed):
    dice = random.Random(seed)
    wide = [chr(c) for c in [*range(0x800), *range(0x4E00, 0x5E00), *range(0x1F300, 0x1F600)]]
    kinds = {
        "words": lambda _: letters(dice, WORDS, 0, 12),
        "random": lambda _: letters(dice, string.ascii_lowercase, 48, 48),
        "ids": lambda row: letters(dice, wide if row % 999 == 1 else "\x000123456789abcdef", 0, 40),
        "zeros": lambda _: letters(dice, "\0\0\0ab", 0, 30),
        "short": lambda _: letters(dice, string.printable, 0, 9),
        "any": lambda _: letters(dice, wide, 1, 20),
        "long": lambda _: letters(dice, WORDS, 0, 200),
        "huge": lambda row: letters(dice, WORDS, 9000, 9000) if row % 2000 == 0 else str(row),
        "sparse": lambda row: letters(dice, WORDS, 20, 25) if row % 10 == 0 else "",
        "shifting": lambda row: letters(dice, "ab" if row < ROWS - 9 else wide, 20, 40),
        "repeated": lambda _: dice.choice(WORDS) * 5,
        "constant": lambda _: "the same in every row",
        "nulls": lambda _: dice.choice([None, letters(dice, WORDS, 1, 12)]),
        "nothing": lambda _: None,
    }
    return {name: [make(row) for row in range(ROWS)] for name, make in kinds.items()}


@pytest.fixture(scope="module", params=["true", "false"], ids=["ours", "lance"])
def java(request):
    with Java([f"-Dlancemerge.ownTextCompression={request.param}"]) as jvm:
        yield jvm
        assert jvm.request("allocatedBytes") == 0


@pytest.fixture(scope="module")
def rows():
    values = text_columns(seed=5)
    columns = {name: pa.array(column, pa.string()) for name, column in values.items()}
    words, nulls = values["words"], values["nulls"]
    table = pa.table(
        {
            "id": range(ROWS),
            **columns,
            "large": pa.array(nulls, pa.large_string()),
            "large_long": pa.array(values["long"], pa.large_string()),
            "list": [None if row % 7 == 0 else nulls[row : row + row % 4] for row in range(ROWS)],
            "struct": [{"a": a, "b": b} if a else None for a, b in zip(words, nulls, strict=True)],
        }
    )
    zstd = pa.field("zstd", pa.string(), metadata={"lance-encoding:compression": "zstd"})
    return table.append_column(zstd, columns["words"])


def data_bytes(uri):
    return sum(file.stat().st_size for file in files(uri / "data"))


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_pylance_scans_and_takes_every_kind_of_text(java, uri, tmp_path, rows, version):
    if version == "2.0":
        rows = rows.drop_columns("struct")  # That version cannot store a NULL struct.
    lance.write_dataset(rows.schema.empty_table(), uri, data_storage_version=version)
    lance.write_dataset(rows, tmp_path / "peer", data_storage_version=version)

    java.table(uri).insert(rows, [{"parallelism": 1}])

    assert stored(uri) == rows
    picks = sorted(random.Random(1).sample(range(ROWS), 200))
    assert lance.dataset(uri).take(picks) == rows.take(picks)
    assert data_bytes(uri) <= 1.05 * data_bytes(tmp_path / "peer")


def test_text_in_many_pages_and_files_survives_compaction(java, uri, rows):
    table = java.table(uri).create(rows.schema)

    table.insert(rows, [{"memoryLimit": 8 << 20}, {"maxRowsPerFile": 2500}])

    assert stored(uri) == rows
    assert max(f.physical_rows for f in lance.dataset(uri).get_fragments()) <= 2500
    lance.dataset(uri).optimize.compact_files()
    assert stored(uri) == rows
