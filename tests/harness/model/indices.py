"""Builds each kind of index with pylance, and queries the table through it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.indices import IndexConfig
from lance.query import MinHashQuery

from harness.model.arrow import values_of
from harness.model.columns import DIMENSIONS, LISTS, Column, Kind, Path, paths, quoted, value_at
from harness.model.compare import Mismatch, compare, compare_keys
from harness.model.filters import Filter, among, comparison, is_null, samples
from harness.model.rows import Model
from harness.model.values import COLOURS

_ORDERED = ("BTREE", "BITMAP", "ZONEMAP")
_TEXT = ("INVERTED", "INVERTED", "NGRAM", "FM", "MINHASHLSH")
_VECTOR = ("IVF_FLAT", "IVF_SQ", "IVF_PQ", "IVF_RQ", "IVF_HNSW_FLAT", "IVF_HNSW_SQ", "IVF_HNSW_PQ")
_CENTROIDS = np.array([[1] * DIMENSIONS, [2] * DIMENSIONS], np.float32)


@dataclass(frozen=True)
class Index:
    kind: str
    path: Path
    column: Column

    def __str__(self) -> str:
        return f"{self.kind} on {quoted(self.path)}"

    def create(self, dataset: lance.LanceDataset, name: str) -> None:
        """`name` must start with the kind and a space, by which `indices_of` knows the kind."""
        if self.kind in _VECTOR:
            # Given centroids and codes save the training, and need no minimum of rows.
            options: dict[str, Any] = {"num_partitions": 2, "ivf_centroids": _CENTROIDS}
            if self.kind.endswith("PQ"):
                codes = np.random.default_rng(0).normal(size=(1, 256, DIMENSIONS))
                options |= {"num_sub_vectors": 1, "pq_codebook": codes.astype(np.float32)}
            dataset.create_index(self._name, self.kind, name, **options)
        else:
            configs: dict[str, Any] = {
                "FM": IndexConfig("fm", {}),
                "JSON": IndexConfig("json", {"target_index_type": "btree", "path": "n"}),
            }
            dataset.create_scalar_index(self._name, configs.get(self.kind, self.kind), name)

    def check(self, dataset: lance.LanceDataset, model: Model, random: Random) -> None:
        if self.kind in _VECTOR:
            self._check_nearest(dataset, model, random)
        elif self.kind == "MINHASHLSH":
            self._check_similar(dataset, model, random)
        elif self.kind == "INVERTED":
            for word in ("item", random.choice(COLOURS)):
                query = {"query": word, "columns": [self._name]}
                found = dataset.to_table([*model.keys, "_score"], full_text_query=query)
                compare_keys(f"{self}, {word!r}", found, model, self._containing(word))
        else:
            for condition in self.filters(model, random):
                self._check_filter(dataset, model, condition)

    def filters(self, model: Model, random: Random) -> Iterator[Filter]:
        """Conditions that use the index, and that together reach nearly all of its entries."""
        path, column = self.path, self.column
        if self.kind in _ORDERED:
            pivot = samples(random, model, path, column, 3)[0]
            yield comparison(path, column, "<", pivot)
            yield comparison(path, column, ">=", pivot)
            yield comparison(path, column, "=", pivot)
            yield is_null(path)
        elif self.kind == "BLOOMFILTER":
            yield among(path, column, samples(random, model, path, column, 12))
            yield is_null(path)
        elif self.kind == "LABEL_LIST":
            lists = [value_at(row, path) or () for row in model.rows]
            labels = sorted({label for labels in lists for label in labels} - {None})
            some = random.sample(labels, len(labels) // 2)[:20] or ["none"]
            template = f"array_has_any({{}}, {some})"
            yield Filter(path, template, lambda found: not set(some).isdisjoint(found))
        elif self.kind == "JSON":
            yield Filter(path, "json_get_int({}, 'n') < 500", lambda s: json.loads(s)["n"] < 500)
            yield Filter(path, "json_get_int({}, 'n') >= 500", lambda s: json.loads(s)["n"] >= 500)
        elif self.kind == "RTREE":
            area = "POLYGON ((-9 -9, 125.1 -9, 125.1 999, -9 999, -9 -9))"
            template = f"ST_Intersects({{}}, ST_GeomFromText('{area}'))"
            yield Filter(path, template, lambda point: point["x"] < 125.1)
        elif self.kind in ("NGRAM", "FM"):
            yield self._containing("item")
            yield self._containing(random.choice(COLOURS))

    @property
    def _name(self) -> str:
        return quoted(self.path) if len(self.path) > 1 else self.path[0]

    @property
    def _field_path(self) -> str:
        """As Lance spells it, which quotes only where it must."""
        return ".".join(n if re.fullmatch(r"\w+", n) else quoted((n,)) for n in self.path)

    def _containing(self, word: str) -> Filter:
        return Filter(self.path, f"contains({{}}, '{word}')", lambda text: word in text)

    def _check_filter(self, dataset: lance.LanceDataset, model: Model, condition: Filter) -> None:
        try:
            found = dataset.to_table(model.keys, filter=condition.sql)
        except pa.ArrowInvalid as error:
            # Lance joins the dictionaries of the files that have a match, which may be too many.
            if self.column.is_crowded and "Dictionary key bigger" in str(error):
                return
            raise
        compare_keys(f"{self}, {condition.sql}", found, model, condition)

    def _check_similar(self, dataset: lance.LanceDataset, model: Model, random: Random) -> None:
        if not any(
            segment.fragment_ids & {fragment.fragment_id for fragment in dataset.get_fragments()}
            for index in dataset.describe_indices()
            if index.field_names == [self._field_path]
            for segment in index.segments
        ):
            # Lance refuses this search once every fragment that the index covered is gone.
            return
        text = samples(random, model, self.path, self.column, 3)[0] or "no such text"
        found = dataset.to_table(
            [*model.keys, "_distance"],
            nearest=MinHashQuery(text, self._field_path),
            limit=len(model.rows) + 1,
        )
        same = found.filter(pa.array(found["_distance"].to_numpy() == 0))
        condition = comparison(self.path, self.column, "=", text)
        compare_keys(f"{self}, like {text!r}", same, model, condition)

    def _check_nearest(self, dataset: lance.LanceDataset, model: Model, random: Random) -> None:
        """Asks for every row. Each must come once, at the distance of its present vector."""
        point = [random.randrange(4) for _ in range(DIMENSIONS)]
        wanted = 2 * len(model.rows) + 1
        query = {"column": self._name, "q": point, "k": wanted, "nprobes": 64}
        if "HNSW" in self.kind:
            query["ef"] = 1000 + wanted
        if "FLAT" not in self.kind:
            query["refine_factor"] = 1
        table = dataset.to_table([*model.keys, "_distance"], nearest=query)
        keys = [values_of(column, table) for column in model.columns if column.key]
        distances = [round(distance) for distance in table["_distance"].to_pylist()]
        found = list(zip(*keys, distances, strict=True))
        expected = [
            (*key, round(sum((a - b) ** 2 for a, b in zip(vector, point, strict=True))))
            for key, row in zip(model.keys_of(model.rows), model.rows, strict=True)
            if (vector := value_at(row, self.path)) is not None
        ]
        if "HNSW" in self.kind:
            # A walk through the graph may miss some rows, but not most of many.
            if 2 * len(found) + 5 < len(expected):
                raise Mismatch(f"{self}: {len(found)} of {len(expected)} rows")
            reached = set(found)
            expected = [row for row in expected if row in reached and None not in row]
            found = [row for row in found if None not in row]
        compare(f"{self}, nearest to {point}", found, expected)


def _kinds(column: Column) -> Sequence[str]:
    if column.kind is Kind.SCALAR:
        if column.type in (pa.string(), pa.large_string()):
            return (*_ORDERED, "BLOOMFILTER", *_TEXT)
        is_decimal = pa.types.is_decimal(column.type)
        hashable = not is_decimal and column.type not in (pa.bool_(), pa.binary(4))
        return ("BTREE", *_ORDERED, *["BLOOMFILTER"] * hashable)
    if column.kind in LISTS and column.children[0].kind is Kind.SCALAR:
        return ["LABEL_LIST"] * 4 if column.children[0].type == pa.string() else ()
    others = {
        Kind.DICTIONARY: ["ZONEMAP"],
        Kind.VECTOR: _VECTOR * 2,
        Kind.JSON: ["JSON"] * 5,
        Kind.POINT: ["RTREE"] * 8,
    }
    return others.get(column.kind, ())


def possible_indices(model: Model) -> list[Index]:
    """Each as often as it should be chosen."""
    return [Index(kind, *place) for place in paths(model.columns) for kind in _kinds(place[1])]


def indices_of(dataset: lance.LanceDataset, model: Model) -> dict[str, Index]:
    """By name, without Lance's own indices."""
    places = {".".join(path): (path, column) for path, column in paths(model.columns)}
    return {
        found.name: Index(found.name.split()[0], *places[found.field_names[0].replace("`", "")])
        for found in sorted(dataset.describe_indices(), key=lambda index: index.name)
        if not found.name.startswith("__")
    }
