"""A seed's table and the random statements that run on it, in Spark's SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from harness.spark.expressions import COLUMNS, FIELDS, Scope, literal

TABLE = "$table"
# Delta takes no subquery in a condition, so it is given the subquery's values.
SUBQUERY = "SELECT id FROM changes"

_ZONES = ("UTC", "America/Los_Angeles", "Asia/Kolkata", "Pacific/Kiritimati")
# Under these, no two source rows match one table row unless their ids are equal.
_ON_ID = (
    *["t.id = s.id"] * 6,
    "s.id = t.id",
    "t.id <=> s.id",
    "t.id = s.id + 1",
    "t.id % 7 = s.id",
    "t.id = s.id AND t.b <=> s.b",
    "string(t.id) = string(s.id)",
)
_ON_OTHERS = (
    "t.id > s.id + 8",
    "t.id BETWEEN s.id AND s.id + 1",
    "t.id = s.id OR t.n = s.n",
    "t.w = s.w",
    "t.x = s.x",
    "t.n = s.x",
    "t.ts = s.ts",
    "t.d = to_date(s.ts)",
    "t.p.a = s.i",
)


@dataclass(frozen=True)
class Step:
    kind: str
    settings: Mapping[str, str]
    # The query behind the view `changes`, and its ids.
    source: str
    ids: Sequence[str]
    sql: str

    def for_lance(self, table: str) -> str:
        return self.sql.replace(TABLE, table)

    def for_delta(self, table: str) -> str:
        return self.sql.replace(TABLE, table).replace(SUBQUERY, ", ".join(self.ids))


@dataclass(frozen=True)
class Script:
    rows: str
    # The column that gets a B-tree, if any.
    indexed: str | None
    steps: Sequence[Step]


def script(seed: int, *, collations: bool) -> Script:
    random = Random(seed)
    rows = _query(random, [*map(str, range(11)), "3", "NULL"], COLUMNS)
    indexed = random.choice([None, None, None, "id", "id", "x", "w", "ts"])
    kinds = ["merge"] * 5 + ["update"] * 2 + ["delete", "insert"] + ["select"] * 4
    random.shuffle(kinds)
    return Script(rows, indexed, [_step(random, kind, collations) for kind in kinds])


def _query(random: Random, ids: Sequence[str], types: Mapping[str, str]) -> str:
    def row(key: str) -> str:
        return ", ".join(key if name == "id" else literal(random, name) for name in names)

    names = [name.lower() for name in types]
    columns = ", ".join(f"CAST({name.lower()} AS {to}) AS {name}" for name, to in types.items())
    values = ", ".join(f"({row(key)})" for key in ids)
    return f"SELECT {columns} FROM VALUES {values} AS v({', '.join(names)})"


def _step(random: Random, kind: str, collations: bool) -> Step:
    ansi, sensitive = random.random() < 0.5, random.random() < 0.1
    settings = {
        "spark.sql.ansi.enabled": str(ansi).lower(),
        "spark.sql.caseSensitive": str(sensitive).lower(),
        "spark.sql.session.timeZone": random.choice(_ZONES),
        "spark.sql.adaptive.enabled": str(random.random() < 0.4).lower(),
        "spark.lancemerge.driverBytes": random.choice(("0", "32m")),
    }
    ids = random.sample([*map(str, range(15)), "NULL"], random.randint(2, 7))
    repeats = random.random() < 0.2
    if repeats:
        ids.append(ids[0])
    types = dict(COLUMNS)
    if random.random() < 0.2:
        types |= {"id": "BIGINT", "m": "DECIMAL(12,4)"} if kind != "merge" else {"i": "BIGINT"}
    if collations and random.random() < 0.12:
        types["w"] = "STRING COLLATE UTF8_LCASE"
    if kind == "merge" and not sensitive and random.random() < 0.3:
        types = {name.upper(): to for name, to in reversed(types.items())}
    source = _query(random, ids, types)

    scope = Scope(random, [""], collations=collations, capitals=0.05 if sensitive else 0.2)
    # Spark promises no order among a filter's terms, nor that it skips rows which a join will drop.
    # So only a value, or a whole WHERE, may be able to fail.
    guards = replace(scope, risky=not ansi)
    if kind == "merge" and random.random() < 0.4:
        sql = _plain_merge(scope, guards)
    elif kind == "merge":
        sql = _merge(scope, guards, repeats)
    else:
        write = {"update": _update, "delete": _delete, "insert": _insert, "select": _select}[kind]
        sql = write(scope, guards)
    return Step(kind, settings, source, ids, sql)


def _where(scope: Scope, guards: Scope) -> str:
    random = scope.random
    draw = random.random()
    if draw < 0.12:
        return f"id {random.choice(('IN', 'IN', 'NOT IN'))} ({SUBQUERY})"
    if draw < 0.35:
        return f"{guards.condition()} {random.choice(('AND', 'OR'))} {guards.condition()}"
    if draw < 0.5:
        return scope.expression("b", 1)
    return guards.condition()


def _assignments(scope: Scope, prefix: str = "") -> str:
    random = scope.random
    columns = random.sample([*COLUMNS, *FIELDS, "i", "n", "w"], random.randint(1, 3))
    if any(column in FIELDS for column in columns):
        columns = [column for column in columns if column != "p"]
    return ", ".join(
        f"{prefix}{scope.name(column)} = {scope.value(column)}" for column in dict.fromkeys(columns)
    )


def _update(scope: Scope, guards: Scope) -> str:
    random = scope.random
    values = _assignments(scope) if random.random() < 0.9 else "n = (SELECT max(n) FROM changes)"
    where = f" WHERE {_where(scope, guards)}" if random.random() < 0.85 else ""
    return f"UPDATE {TABLE} SET {values}{where}"


def _delete(scope: Scope, guards: Scope) -> str:
    if scope.random.random() < 0.3:
        return f"DELETE FROM {TABLE} WHERE {_where(scope, guards)}"
    # This leaves rows for the statements that follow.
    return f"DELETE FROM {TABLE} WHERE ({_where(guards, guards)}) AND id % 2 = 0"


def _insert(scope: Scope, guards: Scope) -> str:
    random = scope.random
    if random.random() < 0.3:
        return f"INSERT INTO {TABLE} SELECT * FROM changes WHERE {guards.condition()}"
    if random.random() < 0.3:
        columns = random.sample([*COLUMNS], 3)
        values = ", ".join(map(scope.value, columns))
        return f"INSERT INTO {TABLE} ({', '.join(columns)}) SELECT {values} FROM changes"
    values = ", ".join(scope.value(name) if random.random() < 0.2 else name for name in COLUMNS)
    return f"INSERT INTO {TABLE} SELECT {values} FROM changes"


def _select(scope: Scope, guards: Scope) -> str:
    random = scope.random
    if random.random() < 0.15:
        rows = f"SELECT id FROM {TABLE} WHERE {guards.condition()} LIMIT {random.randint(1, 9)}"
        return f"SELECT count(*) AS found FROM ({rows})"
    columns = ", ".join(random.sample([*COLUMNS, *FIELDS], 3)) if random.random() < 0.6 else "*"
    return f"SELECT {columns} FROM {TABLE} WHERE {_where(scope, guards)}"


def _merge(scope: Scope, guards: Scope, repeats: bool) -> str:
    random = scope.random
    on_id = random.random() < 0.75
    others = [*_ON_OTHERS, *["t.w = s.w COLLATE UTF8_LCASE"] * scope.collations]
    on = random.choice(_ON_ID if on_id else others)
    if random.random() < 0.2:
        on = f"({on}) AND {guards.over('t.', 's.').comparison()}"

    matched = random.choice((0, 1, 1, 1, 1, 2, 2, 3))
    inserts = random.choice((0, 1, 1, 1, 2)) if matched else random.randint(1, 2)
    by_source = random.choice((0, 0, 0, 0, 1, 2))
    if not matched and (repeats or not on_id):
        # Delta would fail on a row that is matched twice, although no clause is for matched rows.
        # Spark's own MERGE does not.
        by_source = 0

    def clauses(when: str, count: int, aliases: Sequence[str]) -> list[str]:
        found = []
        for position in range(count):
            action = _action(scope.over(*aliases), when)
            # A DELETE without a condition would soon leave no rows to test with.
            bare = position == count - 1 and random.random() < (0.2 if action == "DELETE" else 0.6)
            condition = "" if bare else f" AND {guards.over(*aliases).condition()}"
            found.append(f"WHEN {when}{condition} THEN {action}")
        return found

    source = "changes"
    if random.random() < 0.15:
        source = f"(SELECT * FROM changes WHERE {guards.condition()})"
    return " ".join(
        [
            f"MERGE INTO {TABLE} t USING {source} s ON {on}",
            *clauses("MATCHED", matched, ("t.", "s.")),
            *clauses("NOT MATCHED", inserts, ("s.",)),
            *clauses("NOT MATCHED BY SOURCE", by_source, ("t.",)),
        ]
    )


def _plain_merge(scope: Scope, guards: Scope) -> str:
    """Equal keys, comparisons, and values from the source: what our engine may run by itself."""
    random = scope.random

    def condition(*aliases: str) -> str:
        first, second = (guards.over(*aliases).comparison() for _ in range(2))
        forms = [first, first, f"({first} OR {second})", f"NOT ({first} AND {second})"]
        return f" AND {random.choice(forms)}"

    keys = random.choice([["id"]] * 8 + [["id", "b"], ["id", "d"], ["w"], ["x"], ["m"], ["ts"]])
    equals = random.choice(("=", "=", "=", "<=>"))
    on = " AND ".join(f"t.{key} {equals} s.{key}" for key in keys)
    start = f"MERGE INTO {TABLE} t USING changes s ON {on}"
    if random.random() < 0.2:
        return f"{start} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    source = random.choice((scope, guards)).over("s.")
    clauses = [f"WHEN MATCHED{condition('t.', 's.')} THEN {_action(source, 'MATCHED')}"]
    for when, aliases in (("MATCHED", ("t.", "s.")), ("NOT MATCHED", ("s.",))):
        if random.random() < 0.6:
            guard = condition(*aliases) if random.random() < 0.4 else ""
            clauses.append(f"WHEN {when}{guard} THEN {_action(source, when)}")
    if random.random() < 0.25:
        clauses.append(f"WHEN NOT MATCHED BY SOURCE{condition('t.')} THEN DELETE")
    return " ".join([start, *clauses])


def _action(scope: Scope, when: str) -> str:
    random = scope.random
    draw = random.random()
    if when == "NOT MATCHED":
        if draw < 0.55:
            return "INSERT *"
        columns = ["id", *random.sample([*COLUMNS][1:], random.randint(1, 3))]
        values = ["s.id", *map(scope.value, columns[1:])]
        return f"INSERT ({', '.join(map(scope.name, columns))}) VALUES ({', '.join(values)})"
    if draw < 0.22:
        return "DELETE"
    if draw < 0.5 and when == "MATCHED":
        return "UPDATE SET *"
    return f"UPDATE SET {_assignments(scope, random.choice(('', 't.')))}"
