"""Expressions that are deep or whose values are huge, in a JVM whose memory is capped."""

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness.checks import stored
from harness.java import Java, JavaError

ROWS = pa.table({"id": [1, 2], "n": [1, None], "s": ["ab", "cd"]})
MIB = 1 << 20


@pytest.fixture(scope="module")
def capped():
    with Java(["-Xmx256m"], ["prlimit", f"--data={3 << 30}"]) as jvm:
        yield jvm


@pytest.fixture
def table(capped, uri):
    lance.write_dataset(ROWS, uri)
    return capped.table(uri)


def nested(template, depth, innermost):
    for _ in range(depth):
        innermost = template.replace("{}", innermost)
    return innermost


def delete_if(table, sql, *calls):
    calls = [{"whenNotMatchedBySourceDelete": sql}, *calls]
    return table.merge(ROWS.select(["id"]).slice(0, 0), calls)["numDeletedRows"]


@pytest.mark.parametrize(
    "template",
    [
        "coalesce({}, n)",
        "nvl(n, {})",
        "nullif({}, 7)",
        "CAST({} AS BIGINT)",
        "CAST(CAST({} AS STRING) AS INT)",
        "CAST({} BETWEEN 1 AND 2 AS INT)",
        "CAST({} IN (1, id + 5) AS INT)",
        "CAST({} >= ALL([1, n]) AS INT)",
        "CASE WHEN {} = 1 THEN 1 END",
        "CASE WHEN id = 1 THEN {} ELSE 0 END",
        "CASE {} WHEN 1 THEN 1 WHEN 2 THEN 2 END",
        "pow({}, 1)",
        "map([id], [{}])[1]",
    ],
)
def test_deep_expression_is_planned(table, template):
    """At a cost that doubled with each level, none of these would end."""
    sql = nested(template, 45, "n") + " = 1"
    assert table.scan({"filter": sql})["id"].to_pylist() == [1]
    assert delete_if(table, sql) == 1


@pytest.mark.parametrize("template", ["CAST({} AS INT)", "NOT ({})", "floor({})", "CASE ({}) END"])
def test_deep_mistake_is_refused(table, template):
    with pytest.raises(JavaError, match="InvalidInputException"):
        delete_if(table, nested(template, 90, "n +"))


@pytest.mark.parametrize(
    "value",
    [
        "lpad({s}, 2000000000)",
        "rpad({s}, {n} * 2000000000, 'é')",
        "repeat({s}, 1000000000)",
        "range(0, {n} * 100000000000)",
        "generate_series({n} * 100000000000, 0, -1)",
        "range(now(), now() + INTERVAL '1 year', INTERVAL '1 microsecond')",
        "range(DATE '2020-01-01', DATE '1990-01-01', INTERVAL '1 month -1 day')",
        "array_repeat({s}, 2000000000)",
        "array_repeat(array_repeat(NULL, {n} * 100000), 100000)",
        "array_resize([{n}], 2000000000)",
        "array_replace_all(array_repeat({s}, 100000), 'ab', repeat('x', 100000))",
        "array_to_string(range({n} * 100000), repeat('x', 100000))",
        nested("replace({}, 'a', '" + "a" * 1000 + "')", 4, "{s}"),
        nested("regexp_replace({}, '.', '" + r"\0" * 1000 + "', 'g')", 4, "{s}"),
        "regexp_match(repeat({s}, 10000000), '" + "(" * 200 + ".*" + ")" * 200 + "')",
        "concat_ws(repeat({s}, 10000000)" + ", 'a'" * 500 + ")",
        "concat(" + "repeat({s}, 20000000), " * 100 + "'a')",
        nested("encode({}, 'hex')", 40, "{s}"),
        "arrow_cast(nullif([{n}], [1]), 'FixedSizeList(2000000000 x Int64)')",
    ],
    ids=lambda value: value[:40],
)
def test_huge_value_is_refused(table, uri, value):
    for sql in {value.format(s="s", n="id"), value.format(s="'ab'", n="1")}:
        with pytest.raises(JavaError, match=r"^\S*ResourceLimitException.*memoryLimit"):
            delete_if(table, f"{sql} IS NULL", {"memoryLimit": 64 * MIB})
        with pytest.raises(JavaError, match="a quarter of the memory limit"):
            table.scan({"filter": f"{sql} IS NULL"})
    assert stored(uri) == ROWS


def test_values_that_outgrow_the_limit_together_are_made_in_pieces(capped, uri):
    ids = pa.table({"id": range(3000)})
    lance.write_dataset(ids.slice(0, 2000).append_column("s", pa.repeat("", 2000)), uri)
    wide = {"id": "source.id", "s": "lpad(CAST(source.id AS STRING), 10000)"}
    calls = [
        {"whenMatchedUpdate": ["length(repeat('x', source.id * 10)) >= 10000", wide]},
        {"whenNotMatchedInsert": wide},
        {"memoryLimit": 4 * MIB},
    ]
    capped.table(uri).merge(ids, calls)
    texts = stored(uri)["s"]
    assert pc.binary_length(texts).to_pylist() == [0] * 1000 + [10000] * 2000
    assert pc.utf8_ltrim(texts[1000:], " ").to_pylist() == [str(n) for n in range(1000, 3000)]
