"""Random values and expressions in Spark's SQL, with the edges where engines tend to differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from string import Formatter
from typing import Self

COLUMNS = {
    "id": "INT",
    "i": "INT",
    "n": "BIGINT",
    "x": "DOUBLE",
    "m": "DECIMAL(8,2)",
    "w": "STRING",
    "b": "BOOLEAN",
    "d": "DATE",
    "ts": "TIMESTAMP",
    "wall": "TIMESTAMP_NTZ",
    "p": "STRUCT<a:INT,c:STRING>",
    "l": "ARRAY<INT>",
}
FIELDS = ("p.a", "p.c")

_TIMES = (
    "1969-12-31 23:59:59.999999",
    "2024-02-29 00:00:00",
    "2024-03-10 02:30:00",
    "2024-03-10 23:30:00",
    "2024-11-03 01:30:00.000001",
)
# Each column's literals. An expression's kind is the name of a column that has its type.
_LITERALS = {
    "id": [str(key) for key in range(14)],
    "i": ["0", "1", "2", "3", "7", "-1", "-7", "100", "2147483647", "-2147483648"],
    "n": ["0L", "1L", "5L", "-3L", "7L", "3000000000L", "9007199254740993L", f"{2**63 - 1}L"],
    "x": [f"double('{x}')" for x in ("0", "-0.0", "0.1", "2.5", "-2.5", "7", "1e18", "NaN", "inf")],
    "m": ["0.00", "0.10", "1.25", "-2.50", "7.00", "33.33", "999999.99"],
    "w": [
        f"'{w}'" for w in ("", "abc", "ABC", "abc ", "a_c", "a%", "7", " 12", "é", "😀", r"o\'k")
    ],
    "b": ["true", "false"],
    "d": [f"DATE '{time[:10]}'" for time in _TIMES],
    "ts": [f"TIMESTAMP '{time}{zone}'" for time in _TIMES for zone in ("", "Z")],
    "wall": [f"TIMESTAMP_NTZ '{time}'" for time in _TIMES],
    "p": [
        f"named_struct('a', int({a}), 'c', string({c}))"
        for a in ("1", "7", "NULL")
        for c in ("'abc'", "NULL")
    ],
    "l": [f"CAST(array({items}) AS ARRAY<INT>)" for items in ("", "1", "7, NULL", "3, 2, 1")],
}

# In a form, {k} is any expression of the kind k, {k:c} a column and {k:v} a literal.
_SAFE = {
    "id": ["{id:c} + 1", "{id:c} + 20", "pmod({i}, 14)"],
    "i": ["length({w})", "hour({ts})", "datediff({d}, {d})", "{i:c} % 3", "try_cast({w} AS INT)"],
    "n": ["{i}", "unix_micros({ts})", "try_add({n}, {n})", "xxhash64({w})", "{id:c} * 2"],
    "x": ["{i} / 2", "{x} * {x}", "- {x:c}", "round({x})", "{x} + {n}", "try_divide({i}, {i})"],
    "m": ["{id:c} / 3", "{m:c} * 0.125", "round({m:c} / 7, 1)"],
    "w": [
        "upper({w})",
        "concat({w}, {w})",
        "concat_ws('-', {w}, {i})",
        "substring({w}, -2)",
        "trim({w})",
        "regexp_replace({w}, '[a-c]', '$0$0')",
        "string({x})",
        "string({ts})",
        "date_format({ts}, 'EEE HH:mm')",
        "shout({w:c})",
    ],
    "b": [
        "({b} AND {b})",
        "({b} OR {b})",
        "NOT {b}",
        "{w:c} LIKE 'a_c%'",
        "{w:c} ILIKE 'AB%'",
        "startswith({w:c}, {w:v})",
        "contains({w:c}, {w:v})",
        "endswith({w:c}, {w:v})",
        "{d:c} < {ts}",
        "{ts:c} >= {wall}",
        "{n:c} > {x}",
        "{i:c} < 2.5",
        "{m:c} = {x}",
        "array_contains({l}, {i})",
        "shout({w:c}) = 'ABC!'",
    ],
    "d": ["to_date({ts})", "date_add({d}, {id:c})", "last_day({d})"],
    "ts": ["{ts} + INTERVAL 1 DAY", "date_trunc('DAY', {ts})", "timestamp({wall})", "{d:c}"],
    "wall": ["CAST({ts} AS TIMESTAMP_NTZ)", "{wall} + INTERVAL 90 MINUTES"],
    "p": ["named_struct('a', {i}, 'c', string({w:v}))"],
    "l": ["array({i}, {i})", "transform({l}, e -> e % 2)", "concat({l}, {l})"],
}
# These fail on some rows under ANSI. Each reads a column, so the optimizer cannot fold it and fail.
_RISKY = {
    "i": ["{i:c} + {i}", "{i:c} * {i}", "- {i:c}", "{i} % {i:c}", "int({w:c})", "int({x:c})"],
    "n": ["{n:c} + {n}", "{n:c} * 2", "{n} DIV {i:c}", "bigint({x:c})", "abs({i:c})"],
    "x": ["{i} / {i:c}", "{x} / {x:c}", "double({w:c})"],
    "m": ["CAST({x:c} AS DECIMAL(8,2))", "CAST({m} / {m:c} AS DECIMAL(8,2))"],
    "b": ["{w:c} = 7", "{i:c} + 1 > {i}", "{n} / {i:c} > 1", "element_at({l:c}, 2) = 2"],
}
# Values of another type, which an assignment must cast. It fails if they do not fit, ANSI or not.
_CAST = {
    "i": ["{n:c}", "{m:c}", "{i:c} / 2"],
    "n": ["{m:c}", "{id:c} / 4"],
    "x": ["{n:c}", "{m:c}"],
    "m": ["{i:c}", "{m:c} + {m}", "{m:c} / 3"],
    "d": ["{ts:c}"],
}
_KINDS = {"p.a": "i", "p.c": "w"}
_ORDERED = ("id", "i", "n", "x", "m", "w", "d", "ts", "wall")
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "<=>")


def literal(random: Random, kind: str, nulls: float = 0.15) -> str:
    if random.random() < nulls:
        return f"CAST(NULL AS {COLUMNS[kind]})"
    return random.choice(_LITERALS[kind])


@dataclass(frozen=True)
class Scope:
    """Makes expressions over some tables. `aliases` are prefixes, such as `t.` or nothing."""

    random: Random
    aliases: Sequence[str]
    risky: bool = True
    collations: bool = False
    # The share of column names that are written in capitals.
    capitals: float = 0

    def over(self, *aliases: str) -> Self:
        return replace(self, aliases=aliases)

    def name(self, column: str) -> str:
        return column.upper() if self.random.random() < self.capitals else column

    def column(self, kind: str) -> str:
        names = [kind] * 3 + [field for field in FIELDS if _KINDS[field] == kind]
        return self.random.choice(self.aliases) + self.name(self.random.choice(names))

    def value(self, column: str) -> str:
        """What is assigned to a column or a field."""
        kind = _KINDS.get(column, column)
        if kind in _CAST and self.random.random() < 0.12:
            return self._fill(self.random.choice(_CAST[kind]), 0)
        return self.expression(kind, self.random.choice((0, 1, 1, 2)))

    def condition(self) -> str:
        if self.random.random() < 0.5:
            return self.comparison()
        return self.expression("b", 2)

    def comparison(self) -> str:
        """A term that is plain enough for an engine to take it over from Spark."""
        random = self.random
        kind = random.choice(_ORDERED)
        column, operator = self.column(kind), random.choice(_COMPARISONS)
        first, second = literal(random, kind, 0), literal(random, kind)
        forms = [
            f"{column} {operator} {first}",
            f"{column} {operator} {first}",
            f"NOT ({column} {operator} {first})",
            f"{column} {random.choice(('IN', 'NOT IN'))} ({first}, {second})",
            f"{column} BETWEEN {first} AND {literal(random, kind, 0)}",
            f"{self.column(random.choice([*COLUMNS]))} IS {random.choice(('', 'NOT '))}NULL",
        ]
        if len(self.aliases) > 1:
            forms += [f"s.{self.name(kind)} {operator} t.{self.name(kind)}"] * 5
        if self.collations:
            forms.append(f"{self.column('w')} COLLATE UTF8_LCASE {operator} 'Abc'")
        return f"({random.choice(forms)})"

    def expression(self, kind: str, depth: int) -> str:
        random = self.random
        if kind == "b" and (depth == 0 or random.random() < 0.2):
            return self.comparison() if random.random() < 0.9 else self.column("b")
        if depth == 0:
            return self.column(kind) if random.random() < 0.7 else literal(random, kind, 0.1)
        forms, draw = _SAFE[kind], random.random()
        if draw < 0.15:
            same = f"{{{kind}}}"
            forms = [f"coalesce({same}, {same})", f"CASE WHEN {{b}} THEN {same} ELSE {same} END"]
        elif draw < 0.45 and self.risky:
            forms = _RISKY.get(kind, forms)
        return f"({self._fill(random.choice(forms), depth - 1)})"

    def _fill(self, form: str, depth: int) -> str:
        text = ""
        for before, kind, what, _ in Formatter().parse(form):
            text += before
            if kind and what == "c":
                text += self.column(kind)
            elif kind and what == "v":
                text += literal(self.random, kind, 0)
            elif kind:
                text += self.expression(kind, depth)
        return text
